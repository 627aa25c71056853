. ./leap.sh

status=0
expect() {
    if is_leap "$1"; then found=leap; else found=common; fi
    if [ "$found" != "$2" ]; then
        echo "FAIL: $1 is a $2 year, but is_leap says $found"
        status=1
    fi
}

expect 2024 leap
expect 2023 common
expect 1900 common
expect 2000 leap

[ "$status" -eq 0 ] && echo "PASS"
exit "$status"
