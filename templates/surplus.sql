{# The rows of which one side has more copies than the other. Unlike a join, this cannot multiply duplicates. #}
with surplus as (
  select fingerprint
  from (
    select {{ source.fingerprint }} as fingerprint, 1 as copies from (
{{ source.rows }}
    ) r
    union all
    select {{ target.fingerprint }}, -1 from (
{{ target.rows }}
    ) r
  ) both_sides
  group by fingerprint
  having sum(copies) <> 0
)
{% for side in returned %}
{% if not loop.first %}
union all
{% endif %}
select {{ side.columns | join("\n  , ") }}
from (
{{ side.rows }}
) r
where {{ side.fingerprint }} in (select fingerprint from surplus)
{% endfor %}
