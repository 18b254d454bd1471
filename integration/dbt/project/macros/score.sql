{% macro score(n) %}{{ n }} * 2{% endmacro %}
