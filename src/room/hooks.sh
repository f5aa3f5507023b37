# Runs a commit's hooks as git would, in a room whose index holds the commit's tree.
#
# It leaves `mends` in the exchange folder once the files are accepted, and `accepted` once a
# message is.
exchange=$1 hooks=$2 operators_modules=$3 merged=$4
given=$exchange/commit

if [ -d "$given/hooks" ] && { [ "$hooks" = .git/hooks ] || [ ! -d "$hooks" ]; }; then
    mkdir -p "$hooks" && cp -R "$given/hooks/." "$hooks" || exit
fi
if [ ! -e node_modules ] && [ -d "$operators_modules" ]; then
    ln -s "$operators_modules" node_modules && echo /node_modules >>.git/info/exclude
fi
git config core.hooksPath "$hooks" || exit
hook() { GIT_EDITOR=: git hook run --ignore-missing "$@"; }

tree=$(git write-tree) || exit
if [ -n "$merged" ]; then
    echo "$merged" >.git/MERGE_HEAD
    source=merge draft=.git/MERGE_MSG
    hook pre-merge-commit || exit
else
    source=message draft=.git/COMMIT_EDITMSG
    # Many hooks mend a file and then fail, so that a person can look. One may undo another's mend.
    tried=$tree tries=1
    until hook pre-commit; do
        git add --update && mended=$(git write-tree) || exit
        [ "$mended" != "$tried" ] && [ $tries -lt 3 ] || exit 1
        tried=$mended tries=$((tries + 1))
    done
fi
git diff-index --cached --binary "$tree" >"$exchange/mends" || exit

for message in "$given"/message-*; do
    cat "$message" >$draft
    if hook prepare-commit-msg -- $draft $source && hook commit-msg -- $draft; then
        git stripspace <$draft >"$exchange/accepted" || exit
        if [ -z "$merged" ] && [ -x "$hooks/post-commit" ]; then
            git commit-tree -p HEAD -F $draft "$(git write-tree)" >.git/NEW_HEAD &&
                git update-ref HEAD "$(cat .git/NEW_HEAD)" && hook post-commit
        fi
        exit 0
    fi
done
exit 1
