{# The totals of a query's columns, which are named f0, f1 and so on. #}
select
{% for index in range(count) %}
  {{ ", " if index else "" }}coalesce(sum(f{{ index }}), 0)
{% endfor %}
from (
{{ query }}
) flags
