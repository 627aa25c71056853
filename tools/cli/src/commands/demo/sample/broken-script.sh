# A script that stands in for an agent. It fails, as one with no credit or no network would.
echo "Reading leap.sh."
sleep 1
echo "this script always gives up" >&2
exit 1
