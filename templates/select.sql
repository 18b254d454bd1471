{# Some expressions from some of one side's rows. #}
select {{ columns | join("\n  , ") }}
from (
{{ rows }}
) r
{% if condition %}
where {{ condition }}
{% endif %}
{% if groups %}
group by {{ groups | join(", ") }}
{% endif %}
