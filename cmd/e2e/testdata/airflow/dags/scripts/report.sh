#!/bin/bash
false
test "{{ params.table }} {{ ds_nodash }}" = "orders 20260303"
