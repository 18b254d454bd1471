{# The rows that differ, when keys are unique and not NULL. Two outer joins stand in for a missing FULL JOIN. #}
select {{ columns | join("\n  , ") }}
from (
{{ source }}
) s
{{ "full" if full_join else "left" }} join (
{{ target }}
) t on {{ same_key }}
where (s.present is null or t.present is null or {{ differs }})
{% if condition %}
  and ({{ condition }})
{% endif %}
{% if not full_join %}
union all
select {{ columns | join("\n  , ") }}
from (
{{ target }}
) t
left join (
{{ source }}
) s on {{ same_key }}
where s.present is null
{% if condition %}
  and ({{ condition }})
{% endif %}
{% endif %}
{% if limit %}
limit {{ limit }}
{% endif %}
