{#
  For each column: rows, values, a checksum, the registers of a sketch of distinct values, and statistics.
  Unless values may be shown, nothing returned is a row's own: ends are rounded outward, and too few numbers give no sums.
#}
select n, copies, present, checksum, registers, least_sum, fullest, numbers
  , case when numbers >= {{ min_numbers }} and low < high then total end
  , case when numbers >= {{ min_numbers }} and low < high then squares end
{% for end, outward in [("low", "floor"), ("high", "ceil")] %}
{% if shows_values %}
  , {{ end }}, 0
{% else %}
  , case when {{ end }} <> 0 then {{ outward }}({{ end }} / power(10, floor(log10(abs({{ end }}))) - 1) {{ "+" if loop.first else "-" }} 1e-9) else {{ end }} end
  , case when {{ end }} <> 0 then floor(log10(abs({{ end }}))) - 1 else 0 end
{% endif %}
{% endfor %}
from (
  select n, sum(copies) as copies, sum(present) as present, {{ checksum }} as checksum
    , count(register) as registers, sum(least_digest / 1152921504606846976e0) as least_sum
    , max(present * {{ registers }} + register) as fullest
    , sum(numbers) as numbers, sum(total) as total, sum(squares) as squares, min(low) as low, max(high) as high
  from (
    select n, d % {{ registers }} as register, count(*) as copies, count(d) as present, {{ partial_checksum }} as checksum, min(d) as least_digest
      , count({{ x }}) as numbers, sum({{ x }}) as total, sum({{ x }} * {{ x }}) as squares, min({{ x }}) as low, max({{ x }}) as high
    from (
{{ cells }}
    ) c
    group by 1, 2
  ) by_register
  group by n
) by_column
