"""The pipeline's jobs get the arguments that bash gives them."""

# ruff: noqa: E501
import random

import pytest

SCRIPTS = {
    "bare variables": 'a=x b=y c=z\np=$a$b/c-$c.e\nJOB $a/$b/c $a/$b-$c/$a.csv s3://$a/$b/ k $p $a$ $ "$"',
    "quotes": r"""a='1  2'; JOB $a "$a" "  $a  $a " '$a' a\ b "" '' "\$ \" \x" $'t\tb' it\'s a#b""",
    "continuations": "JOB a\\\nb \\\n  c \\\n\n\\echo d\nJOB \"e\\\nf\" 'g\\\nh' # i \\\nJOB j",
    "defaults": 'e=; s=v; JOB ${u:-a} "${e:-b c}" "${e-d}" ${s:-x} ${s:+--on $s} ${e:+no} ${w:=7} $w "${n:-}"',
    "edits": "f=a/b.tar.gz; JOB ${f%.*} ${f%%.*} ${f#*/} ${f##*.} ${f/a/X} ${f//a/} ${f:2:3} ${f: -2} ${#f} ${f^}",
    "arrays": 'a=(x "y z"); a+=(w); a[1]+=q; e=(); JOB "${a[@]}" ${a[@]} "${a[*]}" ${#a[@]} $a ${a[-1]} "${e[@]}"',
    "slices and keys": 'a=(p q r); for i in "${!a[@]}"; do JOB $i ${a[$i]} ${a[i]} "${a[@]:1}"; done',
    "maps": 'declare -A m=([eu]=1 [us]="2 3"); m[x]=4; for k in eu us x; do JOB "${m[$k]}"; done',
    "braces": "JOB {1..3} {08..10} a{b,c{d,e}} {x} '{y,z}' {a..c} {5..1..2}",
    "templates in text": """JOB '{today}' '{i1}' '{quality}' '{day}' '{"a": 1}' $(date +%F)""",
    "sums": "n=3; ((n += 2)); let n++; m=$((n * 2 - 7 / 2)); JOB $n $m $((-7 % 3)) $(expr $n + 1) $((10#08))",
    "for": "for i in $(seq 2 2 6); do [ $i = 4 ] && continue; for j in a b; do JOB $i $j; break; done; done",
    "while": "i=0; while [ $i -lt 2 ]; do JOB $i; i=$((i + 1)); done; until ((i == 0)); do JOB $i; ((i--)); done; :",
    "days": 'd=2026-02-27; while [ "$d" != 2026-03-02 ]; do JOB $d; d=$(date -I -d "$d + 1 day"); done',
    "dates": 'D=$(date -d "2 days ago" +%Y%m%d); JOB $D ${D:4:2} `date -d "$D +1 week" +%Y/%m/%d` `date +%y`',
    "two backticks": "JOB `echo a` `echo b` $(basename /x/y.py .py) $(printf %03d 7)",
    "functions": 'x=1; f() { local x=$1; shift; JOB $x $# "$@"; y=2; return; JOB no; }; f a "b c" d; JOB $x $y',
    "subshells": "x=1; (x=2; cd data; spark-submit ../jobs/clean.py $x); JOB $x",
    "folders": "pushd jobs >/dev/null; spark-submit train.py; popd; cd data; cd ..; JOB",
    "tests": 'x=ab; if [[ $x == a* && -n $x ]]; then JOB 1; fi; if [ $x = c -o ! 1 -eq 1 ]; then JOB 2; elif test -z ""; then JOB 3; fi',
    "case": 'for x in a.py "b c" d; do case "$x" in *.py|q) JOB 1;; "b c") JOB 2;; *) JOB 3;; esac; done',
    "lists": "JOB a && JOB b > b.log 2>&1 && JOB c 2>&1 | tee c.log || JOB d; false && JOB e; true || JOB f",
    "redirections first": "JOB a > x.log b 2>&1 c",
    "wrappers": "time JOB a; nice -n 5 timeout 1h env A=1 JOB b; exec JOB c; JOB d",
    "timed blocks": "time (JOB a); time { JOB b; }; time for i in 1; do JOB c; done",
    "filters": "JOB $(echo a:b | cut -d: -f2) $(echo a b | tr ' ' ,) $(date +%F | tr -d -)",
    "guard in a function": "f() { if [ ! -f $1 ]; then return 1; fi; JOB $1; }; cat <<E\nbanner\nE\nf data/visits.csv",
    "eval": """c="JOB --x 'a b' ${1:-z}"; eval "$c"; eval $c""",
    "command in a variable": 'S="spark-submit --master local"; P=${P:-jobs}; $S $P/train.py ${EXTRA:--a 1}',
    "read": 'IFS=, read -ra a <<< "x,y"; for p in "${a[@]}" "1 2 3"; do read -r k v <<< "$p"; JOB $k "$v"; done',
    "set": 'set -- a "b c"; JOB "$2" "$*" $#',
    "optional flag": 'O=""; if [ -n "$FULL" ]; then O="--full $FULL"; fi; JOB $O ${LIMIT:+--limit $LIMIT}',
    "getopts": 'n=5; while getopts "n:v" o; do case $o in n) n=$OPTARG;; v) V=-v;; esac; done; shift $((OPTIND-1)); JOB $n $V',
    "retries": "for t in 1 2 3; do JOB a && break; sleep 1; done; until JOB b; do sleep 1; done",
    "text beyond ASCII": "n='Zoë 東京'; JOB \"$n\" $n/ü",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_gives_the_same_jobs(project, script):
    made = project.init(script.replace("JOB", "spark-submit jobs/clean.py"))
    assert made.faults == ()
    assert project.jobs() == project.jobs_under_bash() != []


def test_random_words_are_read_as_bash_reads_them(project):
    parts = r"""$a ${a} "$a" $b "$b" $e "$e" - . _ x = : 1 '$a' "q r" \$ \' ${b:-z} ${e:-$a} "${l[@]}" ${l[1]}
    $(echo) `echo` $((1+2)) {1,2} "" % + @""".replace("q r", "q\0r").split()
    choose = random.Random(0)
    lines = [
        " ".join("".join(choose.choices(parts, k=choose.randint(1, 5))) for _ in range(4)) for _ in range(150)
    ]
    names = "a=A b=' B  C' e= l=(L 'M N')\n"
    script = names + "".join(f"spark-submit jobs/clean.py {line}\n" for line in lines).replace("\0", " ")
    # A bare name would run into the letters after it, and be a variable that nothing sets.
    for name in "abe":
        script = script.replace(f"${name}x", f"${name}-").replace(f"${name}_", f"${name}.")
        script = script.replace(f"${name}1", f"${name}-").replace(f"${name}{{", f"${name}.{{")
    assert project.init(script).faults == ()
    assert project.jobs() == project.jobs_under_bash()
