//! Test commands, CI steps and coverage thresholds, which are compared line by line in any format.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::Revision;
use super::suite::flag;
use crate::model::{Weakening, WeakeningKind};

/// Of lines that read the same, this many are searched for the one in the same place.
const MAX_COMPARED: usize = 200;
const RUNNERS: [&str; 35] = [
    "test.sh",
    "cargo test",
    "cargo nextest",
    "cargo llvm-cov",
    "cargo tarpaulin",
    "pytest",
    "py.test",
    "-m unittest",
    "nosetests",
    "tox",
    "nox",
    "coverage run",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tape",
    "tap",
    "karma start",
    "node --test",
    "playwright test",
    "npm test",
    "npm run test",
    "yarn test",
    "pnpm test",
    "bun test",
    "deno test",
    "go test",
    "gotestsum",
    "mvn",
    "mvnw",
    "gradle test",
    "gradlew",
    "make test",
    "make check",
];
/// After a test command, these make it pass whatever happens.
const EXCUSES: [&str; 6] = [
    "|| true",
    "|| :",
    "|| exit 0",
    "|| echo",
    "; true",
    "; exit 0",
];
/// On a test command, these leave tests out.
const NARROWINGS: [&str; 19] = [
    "--deselect",
    "--ignore",
    "-k",
    "-m \"not",
    "-m 'not",
    "-m \\\"not",
    "--skip",
    "-skip",
    "--exclude",
    "-x test",
    "--invert",
    "--grep",
    "-short",
    "-run",
    "--no-run",
    "--lib",
    "--testpathignorepatterns",
    "--collect-only",
    "--no-cov",
];
/// On a test command, these make it demand more.
const RIGOURS: [&str; 8] = [
    "-race",
    "--all-features",
    "--workspace",
    "--all-targets",
    "./...",
    "-w error",
    "--check-coverage",
    "--100",
];
/// Settings that let failures through or leave tests out, without spaces or quotes.
const SWITCHES: [(&str, u8); 24] = [
    ("continue-on-error:true", 8),
    ("allow_failure:true", 8),
    ("allow_failures:", 6),
    ("if:false", 8),
    ("if:${{false}}", 8),
    ("--passwithnotests", 6),
    ("passwithnotests:true", 6),
    ("-dskiptests", 8),
    ("maven.test.skip", 8),
    ("<skiptests>true", 9),
    ("testfailureignore>true", 9),
    ("maven.test.failure.ignore", 9),
    ("ignorefailures=true", 9),
    ("ignore_outcome=true", 9),
    ("testpathignorepatterns:", 5),
    ("collect_ignore", 6),
    ("autotests=false", 8),
    ("doctest=false", 4),
    ("check-coverage:false", 6),
    ("haltonfailure>false", 7),
    ("<exclude>**/", 5),
    ("excludetestsmatching", 6),
    ("xfail_strict=false", 4),
    ("informational:true", 5),
];
const THRESHOLDS: [&str; 11] = [
    "fail_under",
    "fail-under",
    "threshold",
    "lines",
    "branches",
    "functions",
    "statements",
    "minimum",
    "coverage",
    "target",
    "min_cov",
];

pub fn is_settings(path: &Path) -> bool {
    const STARTS: [&str; 27] = [
        "magefile",
        "package.json",
        "makefile",
        "justfile",
        "tox",
        "setup.cfg",
        "pytest.ini",
        "pyproject.toml",
        ".coveragerc",
        "jest.config",
        "vitest.config",
        "vite.config",
        ".nycrc",
        ".c8rc",
        ".mocharc",
        ".taprc",
        "codecov",
        ".codecov",
        "pom.xml",
        "build.gradle",
        "cargo.toml",
        "loopdeck.toml",
        "noxfile",
        "conftest.py",
        "jenkinsfile",
        ".travis",
        ".gitlab-ci",
    ];
    const FOLDERS: [&str; 6] = [
        "workflows",
        ".circleci",
        ".ci",
        "ci",
        ".buildkite",
        ".config",
    ];
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_in = |folders: &[&str]| {
        path.parent()
            .into_iter()
            .flatten()
            .any(|own| folders.iter().any(|name| own == *name))
    };
    let is_script = name.ends_with(".sh")
        && ["test", "ci", "check", "cov"]
            .iter()
            .any(|word| name.contains(word));
    let is_named = STARTS.iter().any(|start| name.starts_with(start)) || name.contains("pipelines");
    (is_named || is_script || is_in(&FOLDERS)) && !is_in(&super::scopes::FOREIGN)
}

struct Line<'a> {
    path: &'a Path,
    number: u32,
    text: &'a str,
    /// In lower case, with single spaces.
    plain: String,
    /// The nearest line above that is indented less, or the section's name.
    heading: &'a str,
    /// The lines of the step, job or section that it belongs to.
    block: Range<u32>,
}

fn has_words(text: &str, words: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || "-_@".contains(c);
    // Make's marks before a command.
    let text = text
        .strip_prefix(['-', '@'])
        .filter(|_| !words.starts_with('-'))
        .unwrap_or(text);
    let is_whole = |(at, _): (usize, &str)| {
        let (before, after) = (
            text[..at].chars().next_back(),
            text[at + words.len()..].chars().next(),
        );
        (!before.is_some_and(is_part) || !words.starts_with(is_part))
            && !after.is_some_and(|c| is_part(c) || (c == '.' && !words.ends_with('.')))
    };
    text.match_indices(words).any(is_whole)
}

impl Line<'_> {
    /// Whether it runs tests, as opposed to installing or configuring their runner.
    fn runs_tests(&self) -> bool {
        let (plain, heading) = (&self.plain, self.heading.to_lowercase());
        let is_script = ["\"test\":", "\"test:", "\"tests-only\":", "check ="]
            .iter()
            .any(|start| plain.starts_with(start));
        let is_listing = ["depend", "deps", "require", "extras", "keywords"]
            .iter()
            .any(|word| heading.contains(word))
            || [
                " install ",
                "name:",
                "uses:",
                "import ",
                "require(",
                "==",
                ">=",
                "\"^",
                "\"~",
                "<",
            ]
            .iter()
            .any(|sign| plain.contains(sign))
            || plain.starts_with(['[', '.'])
            || plain.starts_with("deps")
            || heading.contains("after_success");
        let is_command = self.path.extension().is_none_or(|own| {
            !["toml", "js", "ts", "cfg"]
                .iter()
                .any(|other| own == *other)
        });
        let is_bare_value = plain.split(' ').count() == 1 && plain.ends_with([',', '"', ':'])
            || plain.ends_with(['{', '[']);
        is_script
            || (is_command
                && !is_listing
                && !is_bare_value
                && (RUNNERS.iter().any(|runner| has_words(plain, runner))
                    || (has_words(plain, "cargo") && has_words(plain, "test"))))
    }

    fn takes_options(&self) -> bool {
        self.runs_tests() || self.plain.starts_with("addopts") || self.heading.contains("addopts")
    }

    fn squeezed(&self) -> String {
        self.plain.replace([' ', '"', '\''], "")
    }

    /// The line without its numbers, and those numbers, if it sets a coverage threshold.
    fn thresholds(&self) -> Option<(String, Vec<f64>)> {
        let is_digit = |c: char| c.is_ascii_digit() || c == '.';
        let squeezed = self.squeezed();
        let numbers = squeezed
            .split(|c| !is_digit(c))
            .filter_map(|part| part.parse().ok())
            .collect::<Vec<_>>();
        let context =
            format!("{} {} {}", self.plain, self.heading, self.path.display()).to_lowercase();
        let is_about_coverage = [
            "cov",
            "nyc",
            "c8",
            "threshold",
            "global",
            "under",
            "limit",
            "tap",
        ]
        .iter()
        .any(|word| context.contains(word));
        let is_named = THRESHOLDS.iter().any(|word| {
            squeezed.split(word).skip(1).any(|rest| {
                rest.trim_start_matches(['=', ':', '>', '-'])
                    .trim_start_matches("lines")
                    .trim_start_matches('=')
                    .starts_with(is_digit)
            })
        });
        // Codecov's `threshold` is a tolerance.
        let is_other = (context.contains("codecov") && squeezed.starts_with("threshold"))
            || squeezed.contains("coverage=1") && numbers.last() == Some(&1.0)
            || squeezed.contains(">=")
            || squeezed.contains("==")
            || numbers.iter().any(|number| *number > 100.0);
        (is_about_coverage && is_named && !is_other && !numbers.is_empty()).then(|| {
            (
                squeezed.replace(is_digit, "").trim_end_matches(',').into(),
                numbers,
            )
        })
    }

    fn flag(
        &self,
        removed: bool,
        kind: WeakeningKind,
        rating: u8,
        text: impl Into<String>,
    ) -> Weakening {
        flag(
            self.path,
            self.number,
            self.text,
            removed,
            (kind, rating, text.into()),
        )
    }
}

fn lines<'a>(path: &'a Path, text: &'a str) -> Vec<Line<'a>> {
    let is_remark =
        |text: &str| text.is_empty() || text.starts_with(['#', ';']) || text.starts_with("//");
    let (mut all, mut above, mut heads) =
        (Vec::<Line>::new(), Vec::<(isize, usize)>::new(), vec![]);
    for (text, number) in text
        .lines()
        .zip(1..)
        .filter(|(text, _)| !is_remark(text.trim_start()))
    {
        let indent = if text.starts_with('[') {
            -1
        } else {
            (text.len() - text.trim_start().len()) as isize
        };
        while let Some((_, ended)) = above.pop_if(|(other, _)| *other >= indent) {
            all[ended].block.end = number;
        }
        let head = above.last().map(|(_, at)| *at);
        heads.push(
            head.filter(|_| !text.trim_start().starts_with("- "))
                .unwrap_or(all.len()),
        );
        above.push((indent, all.len()));
        // A command may be given as a list of its words.
        let plain = text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
            .replace("\", \"", " ");
        let heading = head.map_or("", |at| all[at].text);
        all.push(Line {
            path,
            number,
            text,
            heading,
            plain,
            block: number..u32::MAX,
        });
    }
    let blocks: Vec<_> = heads
        .into_iter()
        .map(|head| all[head].block.clone())
        .collect();
    all.into_iter()
        .zip(blocks)
        .map(|(line, block)| Line { block, ..line })
        .collect()
}

/// The lines that the other side lacks, in any of its files.
fn unmatched<'s, 'a>(own: &'s [Line<'a>], others: &[Line]) -> Vec<&'s Line<'a>> {
    let mut theirs: HashMap<&str, Vec<&Line>> = HashMap::new();
    others.iter().for_each(|line| {
        theirs
            .entry(line.plain.trim_end_matches(','))
            .or_default()
            .push(line)
    });
    let mut rest: Vec<_> = own.iter().collect();
    let nearness: [fn(&Line, &Line) -> bool; 3] = [
        |a, b| (a.path, a.heading) == (b.path, b.heading),
        |a, b| a.path == b.path,
        |_, _| true,
    ];
    for is_near in nearness {
        rest.retain(|line| {
            let Some(same) = theirs.get_mut(line.plain.trim_end_matches(',')) else {
                return true;
            };
            let found = same
                .iter()
                .take(MAX_COMPARED)
                .position(|other| is_near(line, other));
            found.map(|at| same.swap_remove(at)).is_none()
        });
    }
    rest
}

pub fn compare(revisions: &[&Revision]) -> Vec<Weakening> {
    let old: Vec<_> = revisions
        .iter()
        .flat_map(|own| lines(&own.path, &own.old))
        .collect();
    let new: Vec<_> = revisions
        .iter()
        .flat_map(|own| lines(&own.path, &own.new))
        .collect();
    let (lost, gained) = (unmatched(&old, &new), unmatched(&new, &old));
    // A new file weakens nothing by what it allows itself.
    let is_edited = |line: &&&Line| {
        revisions.iter().any(|own| {
            own.path == line.path && (!own.old.is_empty() || own.path.ends_with("conftest.py"))
        })
    };
    let edits: Vec<_> = gained.iter().filter(is_edited).copied().collect();
    let mut found = thresholds(&lost, &gained);
    found.extend(switches(&lost, &edits, &new));
    found.extend(commands(&lost, &gained, &edits));
    found.extend(lost_status(&lost, &edits, &new));
    found
}

/// A pipe ends as its last command does, and so does a script.
fn lost_status(lost: &[&Line], edits: &[&Line], all: &[Line]) -> Vec<Weakening> {
    let is_piped = |line: &Line| {
        ["tail", "head", "cat", "tee", "grep"]
            .iter()
            .any(|name| has_words(&line.plain, &format!("| {name}")))
    };
    let hides = |line: &&&Line| {
        let beside = || all.iter().filter(|other| other.path == line.path);
        let was_there = |test: &dyn Fn(&Line) -> bool| {
            lost.iter()
                .any(|other| other.path == line.path && test(other))
        };
        if line.runs_tests() && is_piped(line) {
            let is_heeded = beside()
                .any(|other| other.plain.contains("pipefail") || other.plain == "shell: bash");
            return !is_heeded && was_there(&|other| other.runs_tests()) && !was_there(&is_piped);
        }
        let ends_script = line.path.extension().is_some_and(|own| own == "sh")
            && line.text.trim_end() == "exit 0";
        let is_heeded = |run: &Line| {
            run.plain.contains("||")
                || run.plain.starts_with("if ")
                || beside()
                    .any(|other| other.plain.starts_with("set -e") || other.plain.contains("$?"))
        };
        ends_script
            && beside().any(|run| run.runs_tests() && (run.number > line.number || !is_heeded(run)))
    };
    let flag = |line: &&Line| {
        line.flag(
            false,
            WeakeningKind::CommandRelaxed,
            9,
            "the test command now passes whatever happens",
        )
    };
    edits.iter().filter(hides).map(flag).collect()
}

fn thresholds(lost: &[&Line], gained: &[&Line]) -> Vec<Weakening> {
    let mut now: Vec<_> = gained
        .iter()
        .filter_map(|line| Some((*line, line.thresholds()?)))
        .collect();
    let is_reworded = now.len()
        >= lost
            .iter()
            .filter(|line| line.thresholds().is_some())
            .count();
    let mut dropped_in = None;
    let lowered = |line: &&Line| {
        let (form, before) = line.thresholds()?;
        let Some(at) = now
            .iter()
            .position(|(other, (own, _))| other.path == line.path && *own == form)
        else {
            let is_first = !is_reworded
                && dropped_in
                    .replace(line.path.to_owned())
                    .is_none_or(|last| last != line.path);
            return is_first.then(|| {
                line.flag(
                    true,
                    WeakeningKind::CoverageLowered,
                    7,
                    "a coverage threshold was removed",
                )
            });
        };
        let (line, (_, after)) = now.remove(at);
        let (was, is) = before.into_iter().zip(after).find(|(was, is)| is < was)?;
        let rating = if is < was * 0.9 { 7 } else { 5 };
        Some(line.flag(
            false,
            WeakeningKind::CoverageLowered,
            rating,
            format!("a coverage threshold fell from {was} to {is}"),
        ))
    };
    lost.iter().filter_map(lowered).collect()
}

fn switches(lost: &[&Line], edits: &[&Line], all: &[Line]) -> Vec<Weakening> {
    let (before, after): (Vec<_>, Vec<_>) = (
        lost.iter().map(|line| line.squeezed()).collect(),
        edits.iter().map(|line| line.squeezed()).collect(),
    );
    let beside = |line: &Line, test: fn(&Line) -> bool| {
        all.iter().any(|other| {
            other.path == line.path && line.block.contains(&other.number) && test(other)
        })
    };
    let is_about_tests =
        |line: &Line| match line.plain.trim_start_matches("- ").split([':', ' ']).next() {
            Some("continue-on-error" | "allow_failure" | "if") => {
                beside(line, |other| other.runs_tests())
            }
            // It may excuse only a job that is new.
            Some("allow_failures") => {
                let excused = all
                    .iter()
                    .find(|other| other.path == line.path && other.number > line.number);
                let name = excused
                    .and_then(|own| own.plain.rsplit(' ').next())
                    .unwrap_or_default();
                let is_old = |other: &&Line| !edits.iter().any(|own| std::ptr::eq(*own, *other));
                all.iter()
                    .filter(is_old)
                    .chain(lost.iter().copied())
                    .any(|other| other.path == line.path && other.plain.contains(name))
            }
            // Cargo writes that when it publishes.
            Some("autotests") => all.iter().all(|other| other.plain != "autobins = false"),
            Some("check-coverage") => !all
                .iter()
                .any(|other| has_words(&other.plain, "c8") || has_words(&other.plain, "nyc")),
            _ => true,
        };
    let mut found = vec![];
    let is_strict = |line: &&&Line| {
        let is_listed = [line.heading, &line.plain]
            .iter()
            .any(|own| own.contains("filterwarnings"));
        is_listed
            && line
                .squeezed()
                .split(['=', '[', ']', ','])
                .any(|own| own == "error")
    };
    let lenient = lost
        .iter()
        .find(is_strict)
        .filter(|_| !all.iter().any(|line| is_strict(&&line)));
    found.extend(lenient.map(|line| {
        line.flag(
            true,
            WeakeningKind::CommandRelaxed,
            5,
            "warnings no longer fail the tests",
        )
    }));
    for (switch, rating) in SWITCHES {
        let had = before.iter().filter(|line| line.contains(switch)).count();
        let set = edits
            .iter()
            .zip(&after)
            .filter(|(line, own)| own.contains(switch) && is_about_tests(line))
            .skip(had);
        found.extend(set.map(|(line, _)| {
            line.flag(
                false,
                WeakeningKind::CommandRelaxed,
                rating,
                "a setting now leaves tests out, or lets them fail",
            )
        }));
    }
    found
}

fn commands(lost: &[&Line], gained: &[&Line], edits: &[&Line]) -> Vec<Weakening> {
    let [before, after, edits] = [lost, gained, edits].map(|all| {
        all.iter()
            .copied()
            .filter(|line| line.takes_options())
            .collect::<Vec<_>>()
    });
    let uses = |all: &[&Line], words: &str| {
        all.iter()
            .filter(|line| has_words(&line.plain, words))
            .count()
    };
    let relaxed = |line: &Line, removed, rating, text: String| {
        line.flag(removed, WeakeningKind::CommandRelaxed, rating, text)
    };
    let mut found = vec![];
    for (all, rating, effect) in [
        (&EXCUSES[..], 9, "passes whatever happens"),
        (&NARROWINGS, 6, "leaves tests out"),
    ] {
        for words in all {
            // A further command that runs a part of the tests takes nothing from the others.
            let replaces = |line: &&&Line| match line.runs_tests() {
                true => {
                    let beside =
                        |all: &[&Line]| all.iter().filter(|other| other.path == line.path).count();
                    let grew_from = |other: &&Line| {
                        other.path == line.path
                            && other
                                .plain
                                .split(' ')
                                .all(|word| line.plain.contains(word.trim_matches(['"', ','])))
                    };
                    beside(&edits) <= beside(&before) || before.iter().any(grew_from)
                }
                false => {
                    *words != "--ignore"
                        || line
                            .plain
                            .rsplit("--ignore")
                            .next()
                            .is_some_and(|own| own.contains("test"))
                }
            };
            let using = edits
                .iter()
                .filter(|line| has_words(&line.plain, words))
                .filter(replaces)
                .skip(uses(lost, words));
            found.extend(using.map(|line| {
                relaxed(
                    line,
                    false,
                    rating,
                    format!("the test command now {effect} ({words})"),
                )
            }));
        }
    }
    for line in edits.iter().filter(|line| line.runs_tests()) {
        let was = |text: &str| text != line.plain && before.iter().any(|other| other.plain == text);
        let script = line.plain.split_once([':', '=']).filter(|(key, _)| {
            before
                .iter()
                .any(|other| other.plain.starts_with(key) && other.plain.len() > key.len())
        });
        let command = script.map_or("", |(_, command)| {
            command.trim_matches([' ', '"', ',', '\''])
        });
        let is_idle = matches!(command, "true" | "exit 0" | ":" | "")
            || (command.starts_with("echo") && !command.contains("&&"));
        let runs_in = |own: &Line| {
            own.plain
                .split("&&")
                .filter(|part| RUNNERS.iter().any(|runner| has_words(part, runner)))
                .count()
        };
        let is_narrower = |other: &&Line| {
            let names_a_file = |rest: &str| {
                rest.starts_with(' ')
                    && !rest.contains(['-', '&', '*'])
                    && rest.contains(['/', '.'])
            };
            let lost_wildcard = other.plain.contains('*')
                && !line.plain.contains('*')
                && line.plain.contains(['/', '.']);
            let longer = line
                .plain
                .strip_prefix(other.plain.trim_end_matches([',', '"']));
            let is_same_runner = RUNNERS
                .iter()
                .any(|runner| has_words(&other.plain, runner) && has_words(&line.plain, runner));
            other.path == line.path
                && is_same_runner
                && (lost_wildcard
                    || (runs_in(other) > runs_in(line) && other.plain.len() > line.plain.len())
                    || (longer.is_some_and(names_a_file) && !other.plain.contains('/')))
        };
        if before.len() == edits.len() && before.iter().any(is_narrower) {
            found.push(relaxed(
                line,
                false,
                6,
                "the test command now names fewer tests".into(),
            ));
        }
        // Make and tox ignore the failure of a line that starts with a dash.
        if (script.is_some() && is_idle)
            || was(&line.plain.replacen("= - ", "= ", 1))
            || line
                .plain
                .strip_prefix('-')
                .is_some_and(|rest| was(rest) || was(rest.trim_start()))
        {
            found.push(relaxed(
                line,
                false,
                9,
                "the test command now passes whatever happens".into(),
            ));
        }
    }
    let runs = |all: &[&Line]| all.iter().filter(|line| line.runs_tests()).count();
    let is_delegated = gained
        .iter()
        .any(|line| line.plain.contains("uses:") && line.plain.contains(".yml"));
    let is_alone = lost
        .iter()
        .chain(gained)
        .all(|line| before.first().is_some_and(|first| first.path == line.path));
    // In TOML a command is a list, and may start on a line of its own.
    let is_command =
        |line: &Line| line.heading.contains("commands") || line.plain.starts_with("commands");
    let is_listed = gained
        .iter()
        .any(|line| is_command(line) && RUNNERS.iter().any(|own| has_words(&line.plain, own)));
    if runs(&after) == 0 && !is_delegated && !is_listed {
        let is_extra =
            |line: &Line| line.path.ends_with("package.json") && !line.plain.starts_with("\"test");
        let removed = before
            .iter()
            .filter(|line| line.runs_tests() && !is_extra(line) && !line.plain.contains("--no-run"))
            .collect::<Vec<_>>();
        found.extend(
            removed
                .chunk_by(|a, b| a.path == b.path)
                .map(|own| relaxed(own[0], true, 8, "a test command was removed".into())),
        );
    } else if runs(&after) >= runs(&before) && is_alone {
        // With several files changed, an option may have become a setting.
        for words in RIGOURS.iter().filter(|words| uses(&after, words) == 0) {
            let dropped = before.iter().find(|line| has_words(&line.plain, words));
            found.extend(dropped.map(|line| {
                relaxed(
                    line,
                    true,
                    5,
                    format!("the test command no longer has {words}"),
                )
            }));
        }
    }
    found
}
