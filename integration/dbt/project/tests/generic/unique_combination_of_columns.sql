{% test unique_combination_of_columns(model, combination_of_columns) %}
select 1 from {{ model }} group by {{ combination_of_columns | join(", ") }} having count(*) > 1
{% endtest %}
