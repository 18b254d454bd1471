{# Expressions over one side's rows, in the names that a user's own SQL has for its columns. #}
select {{ columns | join("\n  , ") }}
from {{ relation }}
{% for filter in filters %}
{{ "where" if loop.first else "and" }} ({{ filter }})
{% endfor %}
