//! The faults that stop a variant or an endpoint, and what the user is told to do about each.

use super::fault::{Class, Fault};
use super::gate::Reach;
use super::{Model, Models, Reply};
use crate::Halt;

const DENIED: &str = "check that the key may use this model";

impl Models {
    /// Stops the variant or the endpoint, if the fault is theirs.
    pub(super) fn stop_for(&self, model: &Model, fault: &Fault) -> Option<Halt> {
        let address = model.http().map(|http| &http.endpoint.address);
        let (reach, hint) = match (fault.class, address.map(|a| a.key_variable.as_deref())) {
            (Class::Model, _) => (
                Reach::Variant,
                "check the model's name, and the URL, which for most servers ends in /v1"
                    .to_owned(),
            ),
            (Class::Denied, _) => (Reach::Variant, DENIED.to_owned()),
            (Class::Access, Some(None)) => (
                Reach::Endpoint,
                format!(
                    "a URL of your own gets a key only if you name its variable: {}=NAME",
                    model.flag("api_key_env")
                ),
            ),
            (Class::Access, Some(Some(variable))) => {
                (Reach::Endpoint, format!("check the key in {variable}, then resume"))
            }
            (Class::Access | Class::Endpoint, _) => {
                (Reach::Endpoint, "resume when that is put right".to_owned())
            }
            _ => return None,
        };
        Some(self.stop(model, reach, &model.clean_error(&fault.message), &hint))
    }

    pub(super) fn stop_for_mismatch(&self, model: &Model, reply: &Reply) -> Halt {
        let reported = model.clean_error(reply.model_reported.as_deref().unwrap_or_default());
        let hint =
            format!("if that is the model you mean: {}={reported}", model.flag("stands_for"));
        self.stop(model, Reach::Variant, reply.error.as_deref().unwrap_or_default(), &hint)
    }

    pub(super) fn stop_for_rejections(&self, model: &Model, fault: &Fault) -> Halt {
        let hint = match fault.class {
            Class::Forbidden => DENIED.to_owned(),
            _ if model.provider == super::Provider::Http => {
                "check `body` and `answer_path`".to_owned()
            }
            Class::TooLong => format!(
                "each request asks for room for {} tokens of output; lower that with {}=N",
                model.output_limit,
                model.flag("max_output_tokens")
            ),
            _ => "check the account, the schema, and settings such as `max_output_tokens`, \
                  `temperature`, `effort` and `structured_output`"
                .to_owned(),
        };
        let cause =
            format!("every request is rejected alike: {}", model.clean_error(&fault.message));
        self.stop(model, Reach::Variant, &cause, &hint)
    }

    pub(super) fn stop(&self, model: &Model, reach: Reach, cause: &str, hint: &str) -> Halt {
        let subject = match reach {
            Reach::Variant => format!("variant `{}`", model.variant),
            Reach::Model | Reach::Endpoint => model.place(),
        };
        self.gate.stop(model.indexes, reach, &format!("{subject} was stopped: {cause}"), hint)
    }
}

impl Model {
    /// Where its calls go, for a message.
    pub(super) fn place(&self) -> String {
        self.url().map_or_else(
            || format!("{} `{}`", self.provider, self.name),
            |url| format!("endpoint {url}"),
        )
    }
}
