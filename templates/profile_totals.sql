{#
  For each column: rows, values, a checksum, the registers of a sketch of distinct values, and statistics.
  Unless values may be shown, nothing returned is a row's own: ends are rounded outward, and too few numbers give no sums.
#}
{% macro count(v) %}{{ syntax.count | replace("{v}", v) }}{% endmacro %}
select n, copies, present, checksum, registers, least_sum, fullest, numbers
  , case when numbers >= {{ min_numbers }} and low < high then total end
  , case when numbers >= {{ min_numbers }} and low < high then squares end
{% for end, outward in [("low", "floor({v})"), ("high", syntax.ceil)] %}
{% set exponent = "floor(" ~ syntax.log10 | replace("{v}", "abs(" ~ end ~ ")") ~ ") - 1" %}
{% if shows_values %}
  , {{ end }}, 0
{% else %}
  , case when {{ end }} <> 0 then {{ outward | replace("{v}", end ~ " / power(1e1, " ~ exponent ~ ") " ~ ("+" if loop.first else "-") ~ " 1e-9") }} else {{ end }} end
  , case when {{ end }} <> 0 then {{ exponent }} else 0 end
{% endif %}
{% endfor %}
from (
  select n, sum(copies) as copies, sum(present) as present, {{ checksum }} as checksum
    , count(register) as registers, sum({{ least_digest }} / 1152921504606846976e0) as least_sum
    , max(present * {{ registers }} + register) as fullest
    , sum(numbers) as numbers, sum(total) as total, sum(squares) as squares, min(low) as low, max(high) as high
  from (
    select n, {{ register }} as register, {{ count("*") }} as copies, {{ count("d") }} as present, {{ partial_checksum }} as checksum, min(d) as least_digest
      , {{ count("y") }} as numbers, sum(y) as total, sum(y * y) as squares, min(y) as low, max(y) as high
    from (
      select n, d, {{ x }} as y
      from (
{{ cells }}
      ) c
      {{ fence }}
    ) b
    group by n, {{ register }}
  ) by_register
  group by n
) by_column
