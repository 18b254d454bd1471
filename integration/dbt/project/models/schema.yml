version: 2

models:
  - name: orders
    data_tests:
      - whydiff.same_as:
          name: ten_may_differ
          arguments: {compare_to: "ref('orders_before')", key: [id], fail_above: 10}
      - whydiff.same_as:
          name: half_may_differ
          arguments: {compare_to: "ref('orders_before')", key: [id], fail_above: 50%}
          config: {severity: warn}

  # dbt infers `shop` alone as this model's primary key.
  - name: customers
    data_tests:
      - unique_combination_of_columns:
          arguments: {combination_of_columns: [shop, number]}
    columns:
      - name: shop
        data_tests: [not_null]

  - name: mailing
    columns:
      - name: name
        data_tests: [unique]
      - name: line
        data_tests: [unique, not_null]
