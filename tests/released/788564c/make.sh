#!/usr/bin/env bash
# Records what the release 788564c stores, for tests/podium/upgrade.rs. Usage: make.sh ITS_BINARY
# Run it only to add to the record: a newer podium must never write these files.
set -euo pipefail
podium=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
# A fixed name, because stored results hold the path of an input.
work=/var/tmp/podium-course
mkdir "$work"
trap 'rm -rf "$work"' EXIT
export PODIUM_CACHE_DIR=$work/cache PODIUM_LOCK=$work/lock XDG_CONFIG_HOME=$work/stored/config
url=http://127.0.0.1:18564
cp -r "$here/course" "$work/course"
mkdir -p "$work/stored/exports" "$work/class"
cd "$work/course"

# A Canvas download: right, late, wrong, a project in a zip, Windows-1252, and no program.
"$podium" new storms "$work/right" --toolchain c >/dev/null
right=$work/right/main.c
cp "$right" ../class/annbell_1_101_main.c
cp "$right" ../class/bocruz_LATE_2_102_main.c
echo 'int main(void) { return 0; }' >../class/edfox_3_103_main.c
mkdir -p ../lab/bin
cp "$right" ../lab/main.c
printf 'program: main.c\n\tcc -O1 -ffp-contract=off main.c -o program -lm\n' >../lab/Makefile
(cd .. && zip -qr class/fayegold_4_104_lab.zip lab)
{ printf '// Jos\xe9\r\n' && sed 's/$/\r/' "$right"; } >../class/gushall_5_105_main.c
echo 'I ran out of time.' >../class/idajung_6_106_notes.txt
(cd ../class && zip -qr ../stored/submissions.zip .)

for name in "Cy Diaz" "Di Eze" "Kim Lund" "Revoked"; do
    "$podium" roster add "$name" >"$work/stored/${name%% *}.token"
done
"$podium" roster add Tutor --staff >../stored/Tutor.token
"$podium" roster revoke Revoked
"$podium" grade storms ../stored/submissions.zip || [ $? = 1 ]

"$podium" serve --listen "${url#http://}" >/dev/null &
server=$!
until curl -s -o /dev/null "$url"; do sleep 0.1; done
submit() { "$podium" submit "${@:2}" --server "$url" --token "$(cat "$work/stored/$1.token")"; }
curl -s -D - -o /dev/null -d "token=$(cat ../stored/Cy.token)" "$url/sign-in" |
    sed -n 's/^set-cookie: \([^;]*\);.*/\1/p' >../stored/Cy.cookie
submit Cy sum reference --remember
submit Kim sum reference --toolchain loud
submit Kim sum reference --practice
"$podium" grade sum

# With the machine's lock held, one job runs and two wait when the server dies.
exec 9>>"$PODIUM_LOCK"
flock 9
submit Di sum reference --practice --no-wait
submit Kim storms "$right" --practice --no-wait
submit Cy storms "$right" --no-wait
sleep 1
kill -9 "$server"
wait "$server" || true
exec 9>&-

for problem in storms sum; do
    for format in csv json gradescope; do
        "$podium" export "$problem" --format "$format" >"../stored/exports/$problem.$format"
    done
done
"$podium" roster list >../stored/exports/roster.txt
"$podium" mine 597 --start 7668607000 --variant seq --vault ../stored/vault.txt --stats "$work/stats.csv"
"$podium" vault ../stored/vault.txt >../stored/exports/vault.txt
cp podium.db ../stored/
rm -rf "$here/stored"
cp -r ../stored "$here/"
