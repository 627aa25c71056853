. ./leap.sh

count=0 status=0
expect() {
    count=$((count + 1))
    if is_leap "$1"; then found=leap; else found=common; fi
    if [ "$found" != "$2" ]; then
        printf 'not '
        status=1
    fi
    echo "ok $count - $1 is a $2 year"
}

expect 2024 leap
expect 2023 common
expect 1900 common

echo "1..$count"
exit "$status"
