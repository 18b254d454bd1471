-- The source in docs/guides/repair.md, for an empty PostgreSQL database.
create table orders (id integer primary key, country char(2) not null, placed timestamp not null, total numeric(10, 3) not null);
insert into orders
select n, (array['DE', 'FR', 'NL'])[n % 3 + 1], timestamp '2031-03-01' + n * interval '47 minutes',
    n * 7919 % 20000 / 100.0 + case when n % 9 = 0 then 0.004 else 0 end
from generate_series(1, 60) as n;
