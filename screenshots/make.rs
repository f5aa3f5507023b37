//! Remakes the pictures in this folder, from the real program in a pseudo-terminal:
//! `cargo test --features screenshots --test screenshots`
#![allow(clippy::unwrap_used)]

mod shop;
#[path = "../tests/support/mod.rs"]
mod support;

use resvg::{tiny_skia, usvg};
use support::{ESC, Pty};

const FONT: &str = "DejaVu Sans Mono";
const CELL: (u16, u16) = (9, 18);
const MARGIN: u16 = 10;
const SCALE: f32 = 1.5;

fn colour(colour: vt100::Color) -> String {
    let vt100::Color::Rgb(red, green, blue) = colour else {
        panic!("the theme leaves a colour to the terminal")
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Each cell is placed by itself, so that no font's spacing can bend the columns.
fn svg(screen: &vt100::Screen) -> String {
    let (rows, columns) = screen.size();
    let mut grounds = String::new();
    let mut glyphs = String::new();
    for (row, column) in
        (0..rows.get()).flat_map(|row| (0..columns.get()).map(move |column| (row, column)))
    {
        let cell = screen.cell(row, column).unwrap();
        let x = MARGIN + column * CELL.0;
        let y = MARGIN + row * CELL.1;
        let (ink, ground) = if cell.inverse() {
            (cell.bgcolor(), cell.fgcolor())
        } else {
            (cell.fgcolor(), cell.bgcolor())
        };
        grounds += &format!(
            r#"<rect x="{x}" y="{y}" width="{}" height="{}" fill="{}"/>"#,
            CELL.0,
            CELL.1,
            colour(ground)
        );
        if !cell.contents().trim().is_empty() {
            let weight = if cell.bold() { "bold" } else { "normal" };
            let text = cell.contents().replace('&', "&amp;").replace('<', "&lt;");
            glyphs += &format!(
                r#"<text x="{x}" y="{}" fill="{}" font-weight="{weight}">{text}</text>"#,
                y + 14,
                colour(ink)
            );
        }
    }
    let width = columns.get() * CELL.0 + 2 * MARGIN;
    let height = rows.get() * CELL.1 + 2 * MARGIN;
    let ground = colour(screen.cell(0, 0).unwrap().bgcolor());
    let size = format!(r#"width="{width}" height="{height}""#);
    let style = format!(r#"font-family="{FONT}" font-size="15" shape-rendering="crispEdges""#);
    let content = format!(r#"<rect width="100%" height="100%" fill="{ground}"/>{grounds}{glyphs}"#);
    format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{content}</svg>"#)
}

fn save(console: &Pty, name: &str) {
    // After a resize, the new rows are blank until the next frame has been read to its end.
    console.wait_until("a whole frame", |seen| {
        let screen = seen.parser.screen();
        let (rows, columns) = screen.size();
        let last = screen.cell(rows.get() - 1, columns.get() - 1).unwrap();
        last.bgcolor() != vt100::Color::Default
    });
    let fonts = usvg::FontdbResolver::system();
    let resolvers = usvg::Resolvers {
        font: &fonts,
        ..usvg::Resolvers::default()
    };
    let tree = usvg::Tree::from_str(
        &svg(console.seen().parser.screen()),
        &usvg::Options::default(),
        &resolvers,
    )
    .unwrap();
    // Text that has no font is left out, and then only the backgrounds would be drawn.
    assert!(tree.has_text_nodes(), "install the font {FONT}");
    let size = tree.size().to_int_size().scale_by(SCALE).unwrap();
    let mut picture = tiny_skia::Pixmap::new(size.width(), size.height()).unwrap();
    resvg::render(
        &tree,
        tiny_skia::Transform::from_scale(SCALE, SCALE),
        &mut picture.as_mut(),
    );
    picture
        .save_png(format!(
            "{}/screenshots/{name}.png",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
}

/// Waits until the comment in `price.sh` has a colour of its own, since highlighting comes late.
fn wait_for_highlighting(console: &Pty) {
    let screen = console.screen();
    let row_of = |text| screen.lines().position(|line| line.contains(text)).unwrap() as u16;
    let rows = [row_of("# total CENTS"), row_of("total() {")];
    console.wait_until("highlighting", |seen| {
        let [comment, code] = rows.map(|row| seen.parser.screen().cell(row, 11).unwrap().fgcolor());
        comment != code
    });
}

/// Takes the demo's two fixes, which conflict, through a comment, an amendment and an update.
fn review(console: &mut Pty) {
    console.press("2", "Gates 5");
    console.press("/10%\r", "Safe to merge");
    console.press("d", "V seen");
    console.see("# total CENTS");
    wait_for_highlighting(console);
    console.press("jm", "enter");
    console.press("Are these cents or dollars?", "or dollars?");
    save(console, "diff");

    console.press("\r", "not sent yet");
    console.press(ESC, "send back 1 comment");
    console.press("r", "enter confirm");
    console.press("\r", "C-1 met");
    console.press("d", "Since you looked");
    console.see("✓ met");
    wait_for_highlighting(console);
    save(console, "amended");

    console.press(ESC, "Safe to merge");
    console.confirm("a", "Merged “");
    console.press(ESC, "A negative count");
    console.press("/negative\r", "it conflicts with main");
    console.resize(100, 18);
    console.press("a", "y confirm");
    save(console, "update");
    console.press("y", "Safe to merge");
    console.resize(100, 25);
    console.press(ESC, "Waiting for you ─");
}

/// Has the guide's stand-in work through a list, and shows the morning after.
fn morning() {
    let shop = support::Sandbox::bare("shop").initialised("");
    for tool in ["sed", "grep", "mv", "bwrap"] {
        shop.link_tool(tool);
    }
    // The first Python on the PATH may be a version manager's shim, which needs its own home.
    std::os::unix::fs::symlink("/usr/bin/python3", shop.aside("bin").join("python3")).unwrap();
    let guide = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide");
    for file in ["shop.py", "test_shop.py", "loopdeck.toml", ".gitignore"] {
        shop.write(file, shop.read(format!("{guide}/shop/{file}")));
    }
    shop.commit("Start the shop", &[]);
    shop.configure(&format!(
        "theme = \"dark\"\n[agents.mine]\ncommand = [\"{guide}/stand-in.sh\"]"
    ));
    for task in [
        "A 10% coupon takes off 0.1%",
        "Tax is rounded down",
        "A negative count lowers the subtotal",
    ] {
        shop.json(&["queue", "add", "fix-a-bug", task]);
    }
    shop.json(&["queue", "add", "triage"]);
    shop.start_queue();
    shop.wait_for_items("done blocked done done");

    let mut console = shop.console(100, 25);
    console.press("6", "+ suggested");
    console.see("What changed · 2 files");
    save(&console, "queue");
}

/// Has a stand-in try nine changes to a benchmark that is noisy, and shows the chart.
fn measure() {
    let node = "Make the search faster\n- Measure: `sh timing.sh`, lower\n- Repeat: at most 9";
    let arms = r#"maker*) set -- 402 338 351 337 262 270 261 205 216
        shift $((LOOPDECK_PASS - 1))
        echo "$1" >cost.txt
        answer PASS "Try idea $LOOPDECK_PASS." 0.9 ', "cost_usd": 0.31' ;;"#;
    let shop = support::Sandbox::driven(&[node], arms);
    shop.link_tool("od");
    let benchmark = "echo $(($(cat cost.txt) + $(od -An -N1 -tu1 /dev/urandom) % 19)) ms";
    let files = [("timing.sh", benchmark), ("cost.txt", "400\n")];
    shop.commit("Add a benchmark", &files);
    shop.drive(&["Search the catalogue faster"]).succeeded();

    shop.configure("theme = \"dark\"");
    let mut console = shop.console(100, 25);
    console.press("1\r", "Overview");
    console.see("noise band");
    save(&console, "measure");
}

fn main() {
    morning();
    measure();
    let shop = shop::shop();
    shop.configure("theme = \"dark\"");
    let mut console = shop.console(100, 25);
    console.see("today $");
    save(&console, "runs");
    console.resize(100, 37);
    console.press("2", "What changed · 2 files");
    save(&console, "gate");

    shop.configure("theme = \"dark\"\n[agents.mine]\ncommand = [\"sh\"]");
    let mut console = shop.console(100, 32);
    console.press("n", "LOOP-51");
    console.press("51\r", "what it should do this time");
    console.press("An empty cart shows a negative total", "negative total");
    save(&console, "launcher");

    for (index, tokens) in [9, 14, 3, 0, 0, 22, 31, 12, 17, 26, 0, 4, 19, 35, 11]
        .into_iter()
        .enumerate()
    {
        let [today, then] = [0, 14 - index as u64].map(|days| {
            (chrono::Utc::now() - chrono::Days::new(days))
                .format("%F")
                .to_string()
        });
        let model = ["claude-opus-5-6", "claude-sonnet-5-6", "claude-opus-5-6"][index % 3];
        let line = shop
            .response(&index.to_string(), "main", tokens * 40_000)
            .replace(&today, &then)
            .replace("claude-opus-4-5", model);
        shop.write(
            shop.transcript(&index.to_string()),
            line.replace(
                &*shop.repo.to_string_lossy(),
                ["/shop", "/billing"][index % 2],
            ),
        );
    }
    shop.write(
        shop.home.join(".compass/spend.tsv"),
        format!(
            "{}\tshop\ttriage\tgpt-6.2-sol\t7.40\n",
            chrono::Utc::now().format("%FT%TZ")
        ),
    );
    let mut console = shop.console(100, 25);
    console.press("3", "By repository");
    save(&console, "budget");

    let mut console = Pty::start(&shop, support::binary(), &["demo"], 100, 25);
    review(&mut console);
    console.press("5", "Trends");
    console.press("l", "10 rows");
    save(&console, "history");
    console.send("q");
    console.end();

    shop.configure("theme = \"light\"");
    let mut console = shop.console(80, 24);
    console.press("2b", "Pick the last commit");
    console.press("j\r", "y confirm");
    console.see("today $");
    save(&console, "rollback");
}
