printf 'first \000\377\n'
seq 14000
echo last
