create table if not exists orders (
  id        integer not null,
  store     text not null,
  day       date not null,
  placed_at text not null,
  cents     integer not null check (cents >= 0),
  primary key (store, id)
);

create table if not exists loads (
  store    text,
  day      date,
  loaded   integer not null,
  rejected integer not null,
  primary key (store, day)
);

create table if not exists daily_sales (
  day    date,
  store  text,
  orders integer not null,
  cents  integer not null,
  primary key (day, store)
);
