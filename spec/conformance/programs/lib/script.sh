echo "day" {{ ds }}
