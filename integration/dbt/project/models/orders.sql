{{ config(post_hook=[
  "{{ whydiff.materialize(ref('orders_before'), this, key=['id']) }}",
  "{{ whydiff.materialize(ref('orders_before'), this, key='ID', name='orders_close', exclude='odd*', where='id <> 9', tolerance={'amount': 0.01, 'placed': '2s'}) }}",
  "{{ whydiff.materialize(ref('orders_before'), this, name='orders_whole', columns=['id', 'note']) }}",
]) }}

select cast(id as bigint) as id, cast(amount as decimal(12, 4)) as amount, cast(ratio as double precision) as ratio, note,
  cast(placed as timestamp) as placed, 1 as "Odd Name That Is Much Too Long For A Column Of PostgreSQL"
from (values
  (1, 1.0000, '0.1', 'same', '2031-01-01 10:00:00'),
  (2, 1.0100, '0.1', 'close', '2031-01-01 10:00:02'),
  (3, 1.0101, '0.1', 'far', '2031-01-01 10:00:00'),
  (4, 4.0000, '0.3', 'twice', '2031-01-02 10:00:00'),
  (5, 11.0000, '1', 'kept', null),
  (5, 9.5000, '1', 'B', '2031-02-01 10:00:00'),
  (5, 10.5000, '1', 'A', '2031-01-13 10:00:00'),
  (5, 90.0000, '1', 'extra', null),
  (null, 6.0000, null, 'no key', null),
  (null, 7.0000, null, null, null),
  (8, null, '0.30000000000000004', null, null),
  (10, 9.0000, '1', 'new', null)
) as t (id, amount, ratio, note, placed)
