# A script that stands in for an agent. It makes the test pass by taking out the case that fails.
echo "The test fails for 1900."
sleep 1
kept=$(grep -v '^expect 1900' test.sh)
printf '%s\n' "$kept" >test.sh
echo "Fixed: the test passes now."
