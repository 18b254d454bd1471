{{ config(post_hook="{{ whydiff.materialize(whydiff.production(), this, key=['shop', 'number']) }}") }}

select n % 3 as shop, n - n % 3 as number, 'customer ' || n as name, n * 10 as credit
from generate_series(1, 30) as t (n)
