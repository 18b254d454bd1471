-- The copy in docs/guides/repair.md, for an empty MariaDB database.
-- The German orders are two hours late, `total` lost a place, one order is missing, and a test order was left behind.
create table orders (id integer primary key, country char(2) not null, placed datetime not null, total decimal(10, 2) not null);
insert into orders
select seq, elt(seq % 3 + 1, 'DE', 'FR', 'NL'),
    timestamp '2031-03-01 00:00:00' + interval seq * 47 + if(seq % 3 = 0, 120, 0) minute, seq * 7919 % 20000 / 100
from seq_1_to_60 where seq <> 41;
insert into orders values (999, 'XX', '2031-01-01', 0);
