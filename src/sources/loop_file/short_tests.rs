//! Tests of the short form, of inputs, and of the faults that flow bullets can have.

use std::path::Path;

use super::layer::Layer;
use super::library::fitted;
use super::passages::{Topic, passages};
use super::short_form::{id_from_name, starter};
use super::{InputValues, ParsedLoop, parse, parse_layers};
use crate::model::{Direction, LoopDef};

fn read_with(text: &str, values: &[(&str, &str)]) -> ParsedLoop {
    let values: InputValues = values
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    parse_layers(&Layer::split(text, Path::new("loops/Tidy up.md")), &values)
}

fn errors(parsed: &ParsedLoop) -> Vec<String> {
    parsed
        .errors()
        .map(|lint| format!("{}: {}", lint.line, lint.cause))
        .collect()
}

#[track_caller]
fn sound(text: &str, values: &[(&str, &str)]) -> LoopDef {
    let parsed = read_with(text, values);
    assert_eq!(errors(&parsed), [""; 0], "{text}");
    parsed.definition.expect("a loop")
}

/// Asserts that the text has one error, with this cause, at the line that ends in `<`.
#[track_caller]
fn assert_refused(marked: &str, cause: &str) {
    let line = marked
        .lines()
        .position(|line| line.ends_with('<'))
        .expect("a line is marked")
        + 1;
    let found = errors(&read_with(&marked.replace('<', ""), &[]));
    let is_it = |error: &String| error.starts_with(&format!("{line}: ")) && error.contains(cause);
    assert!(
        matches!(&found[..], [error] if is_it(error)),
        "{marked}\n{found:?}"
    );
}

#[test]
fn a_title_and_steps_are_a_loop() {
    let text = "\u{feff}# Trigger a release\n\nShips\nit.\n\nMore.\n## 1. Build\n- Run: `make`\n### 1. Not a step\n\
        ## Step 2: [P] Test\n## 3) Tag\n## 4 — Push\n## 1.2 Notes\n## Exit criteria\n- Check: `true`\n- Confidence: 90%\n";
    let definition = sound(text, &[]);
    let titles: Vec<_> = definition
        .nodes
        .iter()
        .map(|node| node.title.as_str())
        .collect();
    assert_eq!(titles, ["Build", "Test", "Tag", "Push"]);
    assert!(definition.nodes[1].parallel);
    assert_eq!(definition.id, "tidy-up");
    assert_eq!(definition.title, "Trigger a release");
    assert_eq!(definition.description, "Ships it.");
    assert_eq!(definition.checks, ["true"]);
    assert_eq!(definition.threshold, 0.9);
    assert_eq!(sound(&starter("tidy-up"), &[]).nodes.len(), 2);
}

#[test]
fn any_name_gives_an_id_that_is_safe_in_a_ref() {
    let long = "word-".repeat(30);
    let names = ["--force", "a..b.lock", "x|y/z @{1}", "整理", "清理", &long];
    let ids = names.map(id_from_name);
    assert_eq!(ids[..3], ["force", "a-b-lock", "x-y-z-1"]);
    assert_ne!(ids[3], ids[4]);
    for id in ids {
        assert_eq!(id_from_name(&id), id);
    }
}

#[test]
fn inputs_in_every_form() {
    for inputs in [
        "\n  a: what, and why\n  b: {default: \"src/**, *.md\", description: where, at most}",
        "\n- a: what, and why\n- b: {description: 'where, at most', default: src/**, *.md}",
        "\n  a: what,\n    and why\n  b:\n    default: src/**, *.md\n    description: where, at most",
        "\n  - name: a\n    description: what, and why\n  - name: b\n    description: where, at most\n    default: `src/**, *.md`",
    ] {
        let definition = sound(
            &format!("---\ninputs:{inputs}\n---\n## 1. A\n- Writes: $b\n"),
            &[],
        );
        let read: Vec<_> = definition
            .inputs
            .iter()
            .map(|input| (&*input.name, &*input.description, input.default.as_deref()))
            .collect();
        assert_eq!(
            read,
            [
                ("a", "what, and why", None),
                ("b", "where, at most", Some("src/**, *.md"))
            ],
            "{inputs}"
        );
        assert_eq!(
            definition.nodes[0].writes,
            Some(vec!["src/**".into(), "*.md".into()])
        );
    }
}

const WITH_INPUTS: &str = "---\ninputs: [first, max-passes, better, how]\n---\n## 1. A\n## 2. B\n\
    - Measure: `echo $better`, ${better}\n- Repeat: 1-2, at most $max-passes\n";

#[test]
fn an_input_is_filled_in_outside_backticks_only() {
    let text = WITH_INPUTS.replace("1-2", "$first-2");
    let definition = sound(
        &text,
        &[("first", "1"), ("max-passes", "3"), ("better", "higher")],
    );
    let measure = definition.nodes[1].measure.as_ref().expect("a measure");
    assert_eq!(
        (&*measure.command, measure.better),
        ("echo $better", Direction::Higher)
    );
    assert_eq!(
        definition.repeat_around(1).map(|repeat| repeat.at_most),
        Some(3)
    );
    // Until it is set, the bound is the greatest that it could be.
    assert_eq!(
        sound(WITH_INPUTS, &[])
            .repeat_around(1)
            .map(|repeat| repeat.at_most),
        Some(100)
    );
}

#[test]
fn a_value_never_adds_a_bullet_or_a_command() {
    let text = format!("{WITH_INPUTS}- Until: $how\n");
    for value in ["`touch x`", "kept\n- Run: touch x"] {
        let parsed = read_with(&text, &[("how", value)]);
        assert!(
            matches!(&errors(&parsed)[..], [error] if error.starts_with("8: the input how goes into"))
        );
        let definition = parsed.definition.expect("a loop");
        assert_eq!(definition.repeat_around(1).expect("a range").until, None);
        assert_eq!(definition.nodes[1].command(), None);
    }
}

#[test]
fn each_fault_of_a_flow_is_named_at_its_line() {
    for (steps, cause) in [
        ("- Until: `true`<", "and no Repeat"),
        ("- Halt: variants at 30%<", "and no Repeat"),
        ("- Repeat: 1-2, at most 3<\n## 2. B", "not on its last node"),
        ("- Repeat: 2-1, at most 3<\n## 2. B", "backwards"),
        ("## 3. C\n- Repeat: 2-3, at most 3<", "names node 2"),
        (
            "- Repeat: at most 2\n## 2. B\n- Repeat: 1-2, at most 3<",
            "overlaps",
        ),
        (
            "## 2. B\n- Needs: 3<\n- Repeat: 1-2, at most 3\n## 3. C\n- Needs: 1",
            "in a cycle",
        ),
        ("- Repeat: at most 2, or fail<", "needs an Until"),
        (
            "- Repeat: at most 2\n- Until: a change is kept<",
            "has a Measure",
        ),
        ("- For each: item of 2<\n## 2. B", "does not come earlier"),
        (
            "- Run: `ls`\n## 2. B\n- For each: item of 1<",
            "no agent does it",
        ),
        (
            "- For each: open finding\n## 2. B\n- For each: item of 1<",
            "items of its own",
        ),
        ("## 2. [P] B\n- Measure: `b`, lower<", "[P]"),
        ("- Skip: no\n- Measure: `b`, lower<", "is skipped"),
        (
            "- Loop: x, separate\n- Measure: `b`, lower<",
            "other branches",
        ),
        ("- Check: fails\n- For each: open finding<", "Check: fails"),
        ("- Contract: acceptance\n- Loop: x<", "Contract"),
        ("- Review: 2\n- Review: 3<", "already, at line 2"),
        (
            "- Repeat: at most 9\n- Halt: variants at 9%\n- Halt: variants at 8%<",
            "already",
        ),
        ("- Writes: $paths<", "not an input"),
        ("## 1. Again<", "there already"),
        ("## 2 Mend<", "looks like a step"),
    ] {
        assert_refused(&format!("## 1. A\n{steps}\n"), cause);
    }
}

#[test]
fn a_bullet_that_is_nearly_ours_is_reported() {
    for (bullet, kind) in [
        ("Repeats: 3", "Repeat"),
        ("Repeats: 1-1, at most $passes", "Repeat"),
        ("Repeat at most 5", "Repeat"),
        ("Max iterations: 5", "Repeat"),
        ("Untill: no new finding for 3", "Until"),
        ("Repeat until: `make`", "Until"),
        ("For every: open finding", "For each"),
        ("Mesure: `b`", "Measure"),
        ("Write: src/**", "Writes"),
        ("Loops: LOOP-51", "Loop"),
        ("Reviewers: 3", "Review"),
        ("Max attempts: 2", "Attempts"),
        ("Retries: 20", "Attempts"),
        ("Confidence: 90%", "threshold"),
    ] {
        assert_refused(
            &format!("## 1. A\n- {bullet}<\n"),
            &format!("looks like a {kind}"),
        );
    }
    let definition = sound(
        "## 1. A\n- Foreach: open finding\n- Look: closely\n- Writer: Ada\n- Ship: it\n",
        &[],
    );
    assert!(definition.nodes[0].for_each.is_some());
}

#[test]
fn a_key_that_is_nearly_ours_is_obeyed_or_reported() {
    for (keys, cause) in [
        ("atempts: 2<", "no effect"),
        ("max-attempts: 2<", "no effect"),
        ("extend: LOOP-18<", "no effect"),
        ("confidence: 0.9<", "no effect"),
        ("repeat: 3<", "no effect"),
        ("attempts: 11<", "not from 1 to 10"),
        ("threshold: high<", "not a confidence"),
        ("review: each\nreview: final<", "twice"),
        ("inputs:\n  passes: 5<", "not its default"),
        ("inputs:\n  passes: {defualt: 5}<", "has no \"defualt\""),
        ("inputs: [a-b, A_B]<", "twice"),
        ("inputs: a list of files<", "not an input's name"),
    ] {
        assert_refused(&format!("---\n{keys}\n---\n## 1. A\n"), cause);
    }
    let definition = sound(
        "---\nthreshold: 0.9\nattempts: 2\npreview: no\n---\n## 1. A\n",
        &[],
    );
    assert_eq!(
        (definition.threshold, definition.max_attempts),
        (0.9, Some(2))
    );
}

#[test]
fn an_extension_adds_bullets_and_prose_to_its_base() {
    let layers = [
        "# Base\n## 1. Look\n- Tier: cheap\nSee.\n## 3. Mend\n",
        "---\nextends: base\n---\n### Node 1 — Other\n- Tier: mid\nSee more.\n## 4. Ship\n",
    ];
    let text = Layer::join(&layers.map(|text| Layer::split(text, Path::new("")).remove(0)));
    let definition = sound(&text, &[]);
    let titles: Vec<_> = definition
        .nodes
        .iter()
        .map(|node| node.title.as_str())
        .collect();
    assert_eq!(titles, ["Look", "Mend", "Ship"]);
    assert_eq!(definition.nodes[0].tier, Some(crate::model::Tier::Mid));

    let of_first = passages(&text)
        .into_iter()
        .filter(|passage| passage.topic == Topic::Nodes(vec![1]));
    assert_eq!(
        Vec::from_iter(of_first.map(|passage| passage.text)),
        ["See.\n", "See more.\n"]
    );
    let between = parse(&text.replace("## 4.", "## 2."), Path::new("f"));
    assert!(matches!(&errors(&between)[..], [error] if error.contains("has no node 2")));
}

#[test]
fn a_bundled_extension_is_applied_only_where_it_fits() {
    let fits = |base: &str| {
        let layers = Layer::split(base, Path::new("loops/base.md"));
        let extension = "---\nextends: base\n---\n# Ours\n## 2. Mend\n- Skip: we do it\n";
        let extended = fitted(&layers, &sound(base, &[]), extension)?;
        parse_layers(&extended, &InputValues::new()).definition
    };
    let extended = fits("# Theirs\n## 1. A\n## 2. B\n").expect("it fits");
    assert_eq!((&*extended.id, &*extended.title), ("base", "Theirs"));
    assert_eq!(extended.agent_nodes(), 1);
    for changed in [
        "## 1. A\n",
        "## 1. A\n- Review: 3\n## 2. B\n",
        "## 1. A\n## 2. B\n- Run: `b`\n",
    ] {
        assert_eq!(fits(changed), None, "{changed}");
    }
}
