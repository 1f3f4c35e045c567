#!/bin/sh
# Writes the input of clicks.dag: two clicks in each hour of 1 March but 13:00, and the day's orders.
set -eu
cd "$(dirname "$0")"
mkdir -p logs/2026-03-01 lake/orders
for hour in $(seq -w 0 12) $(seq 14 23); do
  printf '/home\n/cart\n' >"logs/2026-03-01/$hour.log"
done
echo 5 >lake/orders/2026-03-01
