//! The agents' tools, and the record of every call to them.

use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;
use itertools::Itertools;
use serde_json::json;

use super::library::Library;
use super::progress::Agenda;
use super::project::Project;
use super::replies::Hypothesis;
use crate::documents::{Access, FileTools};
use crate::graph::{Carried, Cell, Plugin, REFUSAL, State, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::table::{Row, row};
use crate::tokens::Block;
use crate::{Halt, Result, Tokens};

pub const TOOLBOXES: &[Plugin<dyn Toolbox>] = &[
    Plugin::<dyn Toolbox>::new("savings.documents", |node| {
        Project::expect(node)?;
        Ok(Box::new(Tools::Documents))
    }),
    Plugin::<dyn Toolbox>::new("savings.validator", |node| {
        Project::expect(node)?;
        Ok(Box::new(Tools::Validator([quick_validate()])))
    }),
];

pub const QUICK_VALIDATE: &str = "quick_validate";
const OUTPUT: &str = "tool_calls";

row! {
    /// A call that an agent made to a tool.
    pub struct ToolCallRow {
        /// The bundle under debate; in an exploration, the one that the call was about.
        pub bundle_id: Option<String>,
        /// `explore` or `debate`.
        pub phase: String,
        /// Its place in the exploration, or in that bundle's debate, from 1.
        pub position: usize,
        /// The agent that called.
        pub role: String,
        /// The round.
        pub round: u32,
        /// The agent's attempt.
        pub attempt: u32,
        /// The turn within that attempt.
        pub turn: u32,
        /// The tool's name, as the agent wrote it.
        pub tool: String,
        /// The arguments, as the agent wrote them.
        pub arguments: String,
        /// The path that it asked for.
        pub path: Option<String>,
        /// Whether it got what it asked for.
        pub served: bool,
        /// `listed`, `opened`, `guessed`, `out_of_scope` or `malformed`; null for a served `quick_validate`.
        pub access: Option<Access>,
        /// The concept that it opened.
        pub concept_id: Option<String>,
        /// The size of the result.
        pub tokens: Tokens,
    }
}

/// A call that has yet to get its position.
pub struct Logged {
    /// The position of the bundle under debate, and the number of the group; `None` in an exploration.
    pub debate: Option<(usize, u32)>,
    pub call: ToolCallRow,
    pub result: Block,
}
impl State for Logged {
    const COLUMN: &'static str = "tool_call";
}

/// The calls in the order in which they were made, given that each round's are in that order.
pub fn in_order(logged: &[Carried<Logged>]) -> Vec<ToolCallRow> {
    let sorted = logged.iter().sorted_by_key(|it| (it.debate, it.call.round)).collect_vec();
    let bundle = |it: &Logged| it.debate.map(|(bundle, _)| bundle);
    let traces = sorted.chunk_by(|a, b| bundle(a) == bundle(b));
    let numbered = traces.flat_map(|trace| (1..).zip(trace));
    numbered.map(|(position, it)| ToolCallRow { position, ..it.call.clone() }).collect()
}

enum Tools {
    /// They read the bundles, in the context modes that allow it.
    Documents,
    Validator([Tool; 1]),
}

impl Toolbox for Tools {
    fn tools(&self, cell: &Cell<'_>) -> &[Tool] {
        let reading = || Project::of(cell).ok().filter(|it| it.library.config.context.has_tools());
        match self {
            Self::Validator(tools) => tools,
            Self::Documents => reading().map_or(&[], |it| files(&it.library, None).tools()),
        }
    }

    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        Box::pin(self.serve(cell, step, call))
    }

    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(OUTPUT, Carried::<Logged>::schema())]
    }
}

impl Tools {
    async fn serve(&self, cell: &Cell<'_>, step: &Step, call: &ToolCall) -> Result<Block, Halt> {
        let library = Project::of(cell)?.library.clone();
        let debated = Agenda::of(cell).ok().map(|agenda| agenda.briefing.bundle);
        let (result, read) = match self {
            _ if self.tools(cell).iter().all(|tool| tool.name != call.name) => {
                let names = self.tools(cell).iter().map(|tool| &tool.name).join(", ");
                (Err(format!("there is no tool `{}`. There are: {names}", call.name)), None)
            }
            Self::Validator(_) => (validate(&library, &call.arguments), None),
            Self::Documents => {
                let read = files(&library, debated).call_in(cell, step, call).await?;
                (Ok(read.as_ref().map(|read| read.text.clone()).unwrap_or_default()), read)
            }
        };
        let access =
            read.as_ref().map(|it| it.access).or(result.is_err().then_some(Access::Malformed));
        let served = access.is_none_or(Access::is_served);
        let text = result.unwrap_or_else(|why| format!("Refused: {why}"));
        let block = cell.block(if served { "tool_result" } else { REFUSAL }, text);

        let (about, path, concept_id) =
            read.map(|it| (it.bundle_id, it.path, it.opened)).unwrap_or_default();
        let only = debated.or((library.bundles.len() == 1).then_some(0));
        let call = ToolCallRow {
            bundle_id: only.map(|bundle| library.bundles[bundle].id().to_owned()).or(about),
            phase: step.phase.to_string(),
            position: 0,
            role: step.role.to_string(),
            round: step.round,
            attempt: step.attempt,
            turn: step.turn,
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
            path,
            served,
            access,
            concept_id,
            tokens: block.tokens(),
        };
        let debate = debated.map(|bundle| (bundle, step.run));
        cell.push(OUTPUT, [Carried::from(Logged { debate, call, result: block.clone() })]);
        Ok(block)
    }
}

/// A debate can reach only its own bundle, so that each bundle's trace stays its own.
fn files(library: &Library, debated: Option<usize>) -> FileTools {
    let bundles = debated.map_or(&library.bundles[..], |only| &library.bundles[only..=only]);
    let documents = bundles.iter().map(|it| it.documents.clone()).collect_vec();
    FileTools::of_bundles(&documents, &library.scope)
}

fn validate(library: &Library, arguments: &str) -> Result<String, String> {
    let hypothesis: Hypothesis =
        serde_json::from_str(arguments).map_err(|error| format!("bad arguments: {error}"))?;
    let bundle = library.bundle(hypothesis.bundle_id.as_deref())?;
    let candidate = hypothesis.into_approach(String::new(), bundle.id()).candidate();
    let ruling = library.validation.validator.try_out(&candidate, &bundle.ground);
    let max_claim = ruling.assessment.map(|assessment| assessment.max_claim);
    Ok(json!({"outcome": ruling.outcome, "reason": ruling.reason, "max_claim": max_claim})
        .to_string())
}

fn quick_validate() -> Tool {
    let when_needed = "Needed only when there are several bundles.";
    Tool {
        name: QUICK_VALIDATE.to_owned(),
        description: "Holds a claimed saving to the price schedule, and gives the highest claim \
            that would pass."
            .to_owned(),
        parameters: json!({
            "type": "object",
            "properties": {
                "bundle_id": {"type": "string", "description": when_needed},
                "codes": {"type": "array", "items": {"type": "string"}},
                "claimed_saving": {"type": "number"},
            },
            "required": ["codes", "claimed_saving"],
        }),
    }
}
