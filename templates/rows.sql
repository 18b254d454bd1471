{# One side's compared columns, under names that are the same on both sides. #}
select 1 as present
{% for column in columns %}
  , {{ column }} as c{{ loop.index0 }}
{% endfor %}
from {{ relation }}
{% for filter in filters %}
{{ "where" if loop.first else "and" }} ({{ filter }})
{% endfor %}
