//! Makes one loop of a file and the files that extend it.

use super::body::{self, LoopBody};
use super::front_matter::{self, FrontMatterFields};
use super::inputs::{InputScope, InputValues};
use super::layer::Layer;
use super::lint::{LintLevel, LintList, ONE_PASS_NOTE};
use super::{Form, ParsedLoop, short_form};
use crate::model::{DEFAULT_THRESHOLD, Input, LoopDef};

/// Reads the layers, of which the base is the first. The lints are about the last one that has a
/// file, and name the place of an error that is in another.
pub fn parse_layers(layers: &[Layer], values: &InputValues) -> ParsedLoop {
    let inputs = declared_inputs(layers);
    let scope = InputScope {
        declared: &inputs,
        given: values,
    };
    let mut definition = LoopDef {
        threshold: DEFAULT_THRESHOLD,
        inputs: inputs.clone(),
        ..LoopDef::default()
    };
    let main_index = layers.iter().rposition(Layer::has_file).unwrap_or(0);
    let mut parsed = ParsedLoop::default();
    let mut nodes_line = 1;

    for (index, layer) in layers.iter().enumerate() {
        let mut lints = LintList::default();
        let read = read_layer(layer, &scope, &mut definition, &mut lints);
        if index == main_index {
            parsed.lints.0.append(&mut lints.0);
        }
        for lint in lints
            .0
            .into_iter()
            .filter(|lint| lint.level == LintLevel::Error)
        {
            let place = if layer.has_file() {
                format!("{}:{}", layer.path.display(), lint.line)
            } else if index < main_index {
                "the loop that it extends".into()
            } else {
                "its extension".into()
            };
            parsed
                .lints
                .error(1, format!("in {place}, {}", lint.cause), lint.hint);
        }
        let Some(ReadLayer {
            fields,
            front_matter,
            body,
        }) = read
        else {
            return parsed;
        };
        if index == 0 {
            parsed.base = fields.get("extends");
        }
        if index == main_index {
            parsed.has_loop_id = fields.get("loop-id").is_some();
            parsed.slug = front_matter.slug;
            parsed.referenced_loops = front_matter.referenced_loops;
            parsed.links = body.links;
            nodes_line = body.nodes_line;
        }
    }

    if definition.has_unenforced_repeats() {
        let hint =
            "add a Repeat, For each or Loop bullet, here or in a file that `extends` this loop";
        parsed.lints.note(nodes_line, ONE_PASS_NOTE, hint);
    }
    parsed.definition = Some(definition);
    parsed
}

/// An extension may declare one of its base's inputs again, to give it another default.
fn declared_inputs(layers: &[Layer]) -> Vec<Input> {
    let mut inputs: Vec<Input> = Vec::new();
    for layer in layers {
        let fields = FrontMatterFields::read(&mut layer.lines()).unwrap_or_default();
        // The faults are reported when the layer itself is read.
        for input in fields.inputs(&mut LintList::default()) {
            match inputs
                .iter_mut()
                .find(|earlier| earlier.is_named(&input.name))
            {
                Some(earlier) if input.description.is_empty() => earlier.default = input.default,
                Some(earlier) => *earlier = input,
                None => inputs.push(input),
            }
        }
    }
    inputs
}

struct ReadLayer {
    fields: FrontMatterFields,
    front_matter: front_matter::LoopFrontMatter,
    body: LoopBody,
}

/// Adds a layer to the definition. Returns `None` if it is no loop at all.
fn read_layer(
    layer: &Layer,
    scope: &InputScope,
    definition: &mut LoopDef,
    lints: &mut LintList,
) -> Option<ReadLayer> {
    let mut lines = layer.lines();
    let fields = match FrontMatterFields::read(&mut lines) {
        Ok(fields) => fields,
        Err(line) => {
            lints.error(
                line,
                "the front matter is never closed",
                "end it with a line of `---`",
            );
            return None;
        }
    };
    let form = fields.form();
    let is_base = definition.id.is_empty();
    let mut body_lints = LintList::default();
    let body = body::read(lines, form, scope, definition, &mut body_lints);
    if form == Form::Short && (definition.nodes.is_empty() || body.has_node_sections) {
        report_no_loop(&fields, &body, lints);
        return None;
    }

    // A bundled extension leaves the loop its name.
    if layer.has_file() || is_base {
        name_after(layer, &fields, &body, definition);
    }
    let front_matter = front_matter::apply(&fields, definition, lints);
    fields.inputs(lints);
    lints.0.append(&mut body_lints.0);

    if let (Some(above), Some((below, line))) = (front_matter.threshold, body.threshold)
        && above != below
    {
        let cause = format!("the threshold is {below} here, and {above} in the front matter");
        lints.error(line, cause, "keep one");
    }
    let threshold = front_matter
        .threshold
        .or(body.threshold.map(|(threshold, _)| threshold));
    definition.threshold = threshold.unwrap_or(definition.threshold);
    Some(ReadLayer {
        fields,
        front_matter,
        body,
    })
}

/// Gives the loop the id, the title and the description that it has unless its front matter says.
fn name_after(
    layer: &Layer,
    fields: &FrontMatterFields,
    body: &LoopBody,
    definition: &mut LoopDef,
) {
    definition.path = layer.path.clone();
    definition.id = match &body.title {
        Some(title) if !layer.has_file() => short_form::id_from_name(title),
        _ => short_form::id_from_path(&layer.path),
    };
    let mut default_title = front_matter::title_from_name(&definition.id);
    // Under its base's id, an extension would hide the loop that it needs.
    if let Some(base) = fields.get("extends")
        && base.text.eq_ignore_ascii_case(&definition.id)
    {
        definition.id += "-extended";
        default_title = format!("{}, extended", base.text);
    }
    let title = body.title.clone().filter(|title| !title.is_empty());
    definition.title = title.unwrap_or(default_title);
    if !body.summary.is_empty() {
        definition.description = body.summary.trim_end().into();
    }
}

fn report_no_loop(fields: &FrontMatterFields, body: &LoopBody, lints: &mut LintList) {
    const FULL_FORM: &str = "`loopdeck loops LOOP-51` prints a loop in the full form";
    const SHORT_FORM: &str = "give each step a heading such as `## 1. Title`; `loopdeck loops new NAME` starts such a file";
    let (cause, hint) = match (fields.is_empty(), body.has_node_sections) {
        (true, true) => ("the file does not start with front matter", FULL_FORM),
        (false, true) => ("the front matter has no loop-id", "add `loop-id: LOOP-70`"),
        (true, false) => (
            "the file does not start with front matter, and has no steps",
            SHORT_FORM,
        ),
        (false, false) => (
            "the front matter has no loop-id, and the file has no steps",
            SHORT_FORM,
        ),
    };
    lints.error(1, cause, hint);
}
