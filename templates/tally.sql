{# How many of one side's rows answer each question, in one scan. #}
select
{% for question in questions %}
  {{ "" if loop.first else ", " }}coalesce(sum(case when {{ question }} then 1 else 0 end), 0)
{% endfor %}
from {{ relation }}
{% for filter in filters %}
{{ "where" if loop.first else "and" }} ({{ filter }})
{% endfor %}
