{{ config(materialized='incremental', unique_key='event', meta={'whydiff': {'window': 'happened', 'tolerance': {'score': 1}}}) }}

select n as event, date '2031-01-01' + cast(n as integer) as happened, {{ score('n') }} as score
from generate_series(1, 20) as t (n)
{% if target.name.endswith('dev') %}
where n > 15
{% endif %}
