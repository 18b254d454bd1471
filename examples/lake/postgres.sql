-- The source in docs/guides/lake.md, for an empty PostgreSQL database. Run it from the top of the repository.
create table orders (
    order_id bigint primary key, placed timestamp, country text, item text, quantity bigint, total double precision, status text
);
\copy orders from 'examples/orders_old.csv' csv header
