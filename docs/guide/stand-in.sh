#!/bin/sh
# Stands in for a model in the guide. It knows four bugs in shop/ and nothing else, and the
# confidence and cost that it reports are made up.
prompt=$(cat)

answer() { # SUMMARY [CONFIDENCE [UNKNOWN]]
    printf '{"result": "PASS", "summary": "%s", "cost_usd": 0.25, "confidence_block": {"confidence": %s, "unknown": [%s]}}\n' \
        "$1" "${2:-0.95}" "${3:+\"$3\"}"
}
edit() { sed "$1" shop.py >shop.new && mv shop.new shop.py; }
add_test() {
    grep -q "$1" test_shop.py ||
        printf '\n    def %s(self):\n        self.assertEqual(%s)\n' "$1" "$2" >>test_shop.py
}

if [ "$LOOPDECK_ROLE" = reviewer ]; then
    echo '{"verdict": "PASS", "evidence": ["read the diff"], "cost_usd": 0.05}'
    exit
fi

case $LOOPDECK_RUN:$LOOPDECK_STAGE$LOOPDECK_NODE:$LOOPDECK_TASK in
*:amendment0:*)
    edit 's|^def with_coupon.*|&\
    """Takes a percentage off an amount in cents."""|'
    echo '{"result": "PASS", "summary": "Say what a coupon takes off.", "cost_usd": 0.25, "confidence_block": {"confidence": 0.95},
        "findings": [{"id": "C-1", "status": "fixed", "description": "A docstring now gives the units."}]}' ;;
*:update0:*)
    for file in $(grep -rl '^<<<<<<< ' .); do
        sed '/^[<=>|]\{7\}/d' "$file" >resolved && mv resolved "$file"
    done
    answer "Keep the lines of both sides." ;;
LOOP-51*:node1:*oupon*)
    add_test test_coupon 'shop.with_coupon(2000, 10), 1800'
    answer "Test a 10% coupon. with_coupon divides by 10000, not by 100." ;;
LOOP-51*:node2:*oupon*)
    edit 's|// 10000|// 100|'
    answer "Take a coupon as a percentage." 0.88 "coupons of over 100%" ;;
LOOP-51*:node1:*Tax*)
    add_test test_tax_rounds 'shop.with_tax(50, 5), 53'
    answer "Test tax that ends in half a cent. with_tax drops the fraction." ;;
LOOP-51*:node2:*Tax*)
    # It gets this one wrong until a note says "half up".
    case $prompt in
    *"half up"*) edit 's|return amount + .*|return amount + (amount * percent + 50) // 100|' ;;
    *) edit 's|return amount + .*|return amount + round(amount * percent / 100)|' ;;
    esac
    answer "Round tax to the nearest cent." 0.9 ;;
LOOP-51*:node1:*below*)
    add_test test_never_negative 'shop.with_coupon(2000, 150), 0'
    answer "Test a coupon of 150%." ;;
LOOP-51*:node2:*below*)
    edit 's|return \(amount - .*\)|return max(0, \1)|'
    answer "Stop a price at zero." 0.9 ;;
LOOP-51*:node1:*count*)
    add_test test_negative_count 'shop.subtotal([(500, -1)]), 0'
    answer "Test a count of -1." ;;
LOOP-51*:node2:*count*)
    edit 's|price \* count for|price * max(0, count) for|'
    answer "Take a negative count as none." 0.9 ;;
LOOP-55*:node1:*)
    echo '{"result": "PASS", "summary": "Found one loose end.", "cost_usd": 0.25, "confidence_block": {"confidence": 0.9},
        "findings": [{"id": "T-1", "severity": "medium", "status": "open", "location": "shop.py:9",
        "description": "A coupon of over 100% gives a negative price",
        "rank": 1, "loop": "fix-a-bug", "task": "Never let a price fall below zero"}]}' ;;
LOOP-55*:node3:*) answer "One item for today: cap coupons at 100%." ;;
LOOP-55*) answer "Nothing to report." ;;
update-changelog*:*1:*)
    # Only the last version of that loop has an agent at its first node.
    case $LOOPDECK_ITEM in
    *oupon*)
        [ -e CHANGELOG.md ] || printf '# Changelog\n\n' >CHANGELOG.md
        echo '- Coupons take off the right amount.' >>CHANGELOG.md
        answer "Add the coupon fix to the changelog." ;;
    *) answer "No user would notice this." ;;
    esac ;;
update-changelog*)
    printf '# Changelog\n\n- Coupons take off the right amount.\n' >CHANGELOG.md
    answer "Add the coupon fix to the changelog." ;;
*) echo '{"result": "Tool Failure", "summary": "The stand-in does not know this task.", "cost_usd": 0.05, "confidence_block": {"confidence": 0}}' ;;
esac
