insert into {{ params.table }} values ('{{ ds }}', {{ params.amount }}, 'it''s {{ params.who }}')
{% if params.twice %}, ('{{ ds }}', 1, 'again'){% endif %}
