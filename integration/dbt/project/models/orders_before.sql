-- Keys that repeat or are NULL, and text that a careless comparison confuses.
select id, cast(amount as decimal(10, 3)) as amount, cast(ratio as double precision) as ratio, note,
  cast(placed as timestamp) as placed, 1 as "Odd Name That Is Much Too Long For A Column Of PostgreSQL"
from (values
  (1, 1.000, '0.1', 'same', '2031-01-01 10:00:00'),
  (2, 1.000, '0.1', 'close', '2031-01-01 10:00:00'),
  (3, 1.000, '0.1', 'far', '2031-01-01 10:00:00'),
  (4, 4.000, '0.3', 'twice', '2031-01-02 10:00:00'),
  (4, 4.000, '0.3', 'twice', '2031-01-02 10:00:00'),
  (5, 9.000, '1', 'b', '2031-02-01 10:00:00'),
  (5, 10.000, '1', 'a', '2031-01-13 10:00:00'),
  (5, 11.000, '1', 'kept', null),
  (null, 6.000, null, 'no key', null),
  (null, 7.000, null, '', null),
  (8, null, '0.3', '~', null),
  (9, 9.000, '1', 'gone', null)
) as t (id, amount, ratio, note, placed)
