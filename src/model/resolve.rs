//! From the user's configuration to models, with every refusal that needs no network.

use foldhash::HashMap;
use itertools::Itertools;

use super::address::{Address, Env, is_loopback};
use super::catalogue::{Catalogue, Seller};
use super::code::{Code, Function, Service};
use super::command::Program;
use super::config::{Config, EMBEDDER, Settings, Target};
use super::gate::{Indexes, OPEN_LANE, Pace};
use super::http::Http;
use super::lanes::Lanes;
use super::price::{Pricing, Rates};
use super::resolved::{Backend, Learned};
use super::scripted::Script;
use super::{CustomProvider, Limits, Model, Provider, Route};
use crate::{Error, Result, Tokens, VariantName, bail};

/// Leaves a reasoning model room to think, and is within what current hosted models accept.
const HOSTED_OUTPUT_LIMIT: Tokens = Tokens(16_384);
/// Fits beside a prompt in the 8k window of a self-hosted server.
const SELF_HOSTED_OUTPUT_LIMIT: Tokens = Tokens(4096);

/// Which model a variant uses where.
pub(super) struct Choice {
    /// The phases and roles that have settings of their own.
    slots: Vec<String>,
    /// An index into the models, by role and then by phase. Position 0 is for all other names.
    models: Vec<Vec<usize>>,
    pub embedder: Option<usize>,
}

impl Choice {
    pub fn model(&self, role: &str, phase: &str) -> usize {
        if let Some(embedder) = self.embedder.filter(|_| role == EMBEDDER) {
            return embedder;
        }
        let position = |name| self.slots.iter().position(|slot| slot == name).map_or(0, |i| i + 1);
        self.models[position(role)][position(phase)]
    }
}

pub(super) struct Resolved {
    pub models: Vec<Model>,
    pub choices: HashMap<VariantName, Choice>,
    pub paces: Vec<Pace>,
    pub slots: usize,
}

pub(super) fn resolve(
    config: &Config,
    limits: &Limits,
    slots: &[&str],
    env: Env,
) -> Result<Resolved> {
    let lanes = Lanes::new(limits, env);
    let mut resolver = Resolver { config, limits, env, lanes, models: Vec::new() };
    let mut choices = HashMap::default();
    let mut errors = Vec::new();
    for (index, variant) in config.variants().into_iter().enumerate() {
        match resolver.choice(index, &variant, slots) {
            Ok(choice) => drop(choices.insert(variant, choice)),
            Err(error) => errors.push(error.at(format!("variant `{variant}`"))),
        }
    }
    errors.extend(config.run_wide_keys().filter_map(|key| resolver.check_reach(key).err()));
    let Resolver { models, lanes: Lanes { paces, slots, .. }, .. } = resolver;
    Error::all(errors).map(|()| Resolved { models, choices, paces, slots })
}

struct Resolver<'a> {
    config: &'a Config,
    limits: &'a Limits,
    env: Env<'a>,
    lanes: Lanes<'a>,
    models: Vec<Model>,
}

impl Resolver<'_> {
    fn choice(&mut self, index: usize, variant: &VariantName, known: &[&str]) -> Result<Choice> {
        let slots = self.config.slots(variant);
        let unknown = slots.iter().filter(|slot| !known.contains(slot));
        Error::all(unknown.map(|slot| Error::unknown("phase or role", slot, known)))?;

        let names: Vec<Option<&str>> =
            [None].into_iter().chain(slots.iter().copied().map(Some)).collect();
        // Most pairs of role and phase come to the same settings, and must then share one model.
        let mut made = HashMap::<String, usize>::default();
        let mut model = |role: Option<&str>, phase: Option<&str>| {
            let levels: Vec<&str> = phase.into_iter().chain(role).collect();
            let settings = self.config.settings(variant, &levels);
            let description = format!("{settings:?}");
            if !made.contains_key(&description) {
                let model = self.model(index, variant, settings)?;
                made.insert(description.clone(), self.models.len());
                self.models.push(model);
            }
            Ok(made[&description])
        };
        let by_role =
            |role: &Option<&str>| names.iter().map(|phase| model(*role, *phase)).collect();
        let models = names.iter().map(by_role).collect::<Result<_>>()?;
        let embedder = self.embedder(index, variant, known)?;
        Ok(Choice { slots: slots.into_iter().map(String::from).collect(), models, embedder })
    }

    fn embedder(
        &mut self,
        index: usize,
        variant: &VariantName,
        known: &[&str],
    ) -> Result<Option<usize>> {
        let Some(settings) = self.config.embedder(variant) else { return Ok(None) };
        let name = settings.model.as_ref().map_or("", |target| &target.name);
        match settings.model.as_ref().map(|target| target.provider) {
            _ if !known.contains(&EMBEDDER) => {
                bail!("nothing in this pipeline uses an `{EMBEDDER}`")
            }
            None => {
                bail!("it has settings for an embedder, but no --set {EMBEDDER}=PROVIDER:MODEL")
            }
            Some(Provider::Builtin) if name != "words" => {
                return Err(Error::unknown("stand-in", name, ["words"]));
            }
            Some(provider) if provider.speaks_http() || provider == Provider::Builtin => {}
            Some(provider) => bail!("`{provider}` makes no embeddings"),
        }
        let model = self.model(index, variant, settings)?;
        self.models.push(model);
        Ok(Some(self.models.len() - 1))
    }

    fn model(&mut self, index: usize, variant: &VariantName, settings: Settings) -> Result<Model> {
        let Some(target) = settings.model.clone() else {
            return Err(Error::new("it has no model").hint("give it model = \"PROVIDER:MODEL\""));
        };
        let (backend, lane) = self.backend(&target, &settings)?;
        let route = self.route(&target, &settings, &backend)?;
        let listed = listing(&self.config.catalogue, &target, &settings, &backend);
        let pricing = self.pricing(&target, &settings, listed.clone())?;
        let listed_window = || listed.and_then(|(seller, name)| seller.context_window(name));
        // Behind a gateway the price is anyone's guess, but a vendor's model still has its window.
        let vendors_window = || {
            let name = settings.stands_for.as_ref().unwrap_or(&target.name);
            let maker = self.config.catalogue.maker_of(name);
            maker.filter(|_| matches!(backend, Backend::Http(_)))?.context_window(name)
        };
        let context_window = settings.context_window.or_else(listed_window).or_else(vendors_window);
        Ok(Model {
            variant: variant.clone(),
            provider: target.provider,
            output_limit: output_limit(&settings, &backend, context_window),
            fingerprint: backend.fingerprint(&target, &settings),
            indexes: Indexes { lane, variant: index, model: self.models.len() },
            learned: Learned::default(),
            name: target.name.clone(),
            context_window,
            route,
            pricing,
            settings,
            backend,
        })
    }

    fn backend(&mut self, target: &Target, settings: &Settings) -> Result<(Backend, usize)> {
        Ok(match target.provider {
            Provider::Builtin => (Backend::Builtin, OPEN_LANE),
            Provider::Scripted => {
                (Backend::Scripted(Script::read(&target.folder.join(&target.name))?), OPEN_LANE)
            }
            Provider::Command => {
                let program = Program::new(target, settings, self.config)?;
                let described = match &settings.endpoint {
                    Some(_) => bail!("a `command` has no `endpoint`"),
                    None => self.config.endpoints.get("command").cloned().unwrap_or_default(),
                };
                let lane = self.lanes.program(program.name(), &described);
                (Backend::Command(program), lane)
            }
            Provider::Python => {
                let function = Function::load(&target.name, &target.folder)?;
                let described = self.config.endpoints.get("python").cloned().unwrap_or_default();
                let lane = self.lanes.program(&target.name, &described);
                (Backend::Code(Code::Function(function.into())), lane)
            }
            Provider::Http => {
                let (address, described) = Address::find(target, settings, self.config, self.env)?;
                let (endpoint, lane) = self.lanes.endpoint(address, &described);
                (Backend::Code(Code::Service(Service::new(endpoint, settings)?.into())), lane)
            }
            Provider::Custom => {
                let provider = CustomProvider::find(&target.name, &self.config.custom)?;
                let described = self.config.endpoints.get("custom").cloned().unwrap_or_default();
                (Backend::Custom(provider), self.lanes.program(provider.name, &described))
            }
            _ => {
                let (address, described) = Address::find(target, settings, self.config, self.env)?;
                let (endpoint, lane) = self.lanes.endpoint(address, &described);
                let http = Http::new(endpoint, target, settings, &described, self.limits.batch)?;
                (Backend::Http(http), lane)
            }
        })
    }

    fn route(&self, target: &Target, settings: &Settings, backend: &Backend) -> Result<Route> {
        let is_batch = self.limits.batch && !settings.embeds;
        Ok(match (backend, target.provider) {
            (Backend::Builtin | Backend::Scripted(_), _) => Route::StandIn,
            (_, Provider::Openai | Provider::Anthropic) if is_batch => Route::Batch,
            (_, provider) if is_batch => {
                bail!("--batch works with `openai` and `anthropic`, not with `{provider}`")
            }
            (Backend::Http(http), _) if is_loopback(&http.endpoint.address.base) => Route::Local,
            _ => Route::Remote,
        })
    }

    fn pricing(
        &self,
        target: &Target,
        settings: &Settings,
        listed: Option<(Seller, &str)>,
    ) -> Result<Pricing> {
        let full_name = format!("{}:{}", target.provider, target.name);
        // A script is the same model from whichever folder it is named.
        let script =
            target.name.rsplit('/').next().filter(|_| target.provider == Provider::Scripted);
        let mut names =
            [Some(&*full_name), Some(&target.name), settings.stands_for.as_deref(), script]
                .into_iter()
                .flatten();
        let pricing = match (names.find_map(|name| self.config.prices.get(name)), listed) {
            (Some(rates), _) => Pricing::Fixed(*rates),
            (None, _) if target.provider.is_stand_in() => Pricing::Fixed(Rates::default()),
            (None, Some((seller, name))) => Pricing::listed(seller, name),
            (None, None) => Pricing::Unknown,
        };
        let reports_cost = matches!(target.provider, Provider::Python | Provider::Http);
        if self.limits.max_cost.is_some() && !pricing.is_known() && !reports_cost {
            let name = &target.name;
            return Err(Error::new(format!("--max-cost needs a price, and `{name}` has none")).hint(
                format!("use --max-tokens, or give `input` and `output` under [prices.{name:?}] in --config"),
            ));
        }
        Ok(pricing)
    }

    /// A key that was not given to one variant could go to a server that it was never meant for.
    fn check_reach(&self, variable: &str) -> Result<()> {
        let users =
            self.models.iter().filter(|m| m.settings.variables().any(|name| name == variable));
        let places = users.filter_map(|model| match &model.backend {
            Backend::Http(http) => Some(http.endpoint.address.base.origin().ascii_serialization()),
            Backend::Command(program) => Some(program.name().to_owned()),
            Backend::Code(code) => {
                Some(code.endpoint()?.address.base.origin().ascii_serialization())
            }
            Backend::Custom(_) | Backend::Scripted(_) | Backend::Builtin => None,
        });
        let places: Vec<String> = places.unique().collect();
        if places.len() > 1 {
            let places = places.join(" and ");
            let is_key = |model: &Model| model.settings.api_key_env.as_deref() == Some(variable);
            let (key, value) = match self.models.iter().any(is_key) {
                true => ("api_key_env", variable),
                false => ("headers", "..."),
            };
            return Err(Error::new(format!("`{key}` would send {variable} to {places}"))
                .hint(format!("name the variant: --set VARIANT.{key}={value}")));
        }
        Ok(())
    }
}

/// Who lists the model's price, and under which name.
fn listing<'a>(
    catalogue: &Catalogue,
    target: &'a Target,
    settings: &'a Settings,
    backend: &'a Backend,
) -> Option<(Seller, &'a str)> {
    let real = settings.stands_for.as_deref();
    match backend {
        Backend::Http(http) => {
            Some((catalogue.at(&http.endpoint.address.base)?, real.unwrap_or(&target.name)))
        }
        Backend::Code(_) => Some((catalogue.maker_of(real?)?, real?)),
        Backend::Command(program) if program.is_claude() => {
            Some((catalogue.named("anthropic")?, real.or(program.model())?))
        }
        _ => None,
    }
}

fn output_limit(settings: &Settings, backend: &Backend, window: Option<Tokens>) -> Tokens {
    let usual = match backend {
        _ if settings.embeds => return Tokens(0),
        Backend::Http(http) if http.endpoint.address.base.scheme() == "https" => {
            HOSTED_OUTPUT_LIMIT
        }
        Backend::Http(http) if http.endpoint.address.is_openai => HOSTED_OUTPUT_LIMIT,
        Backend::Command(_) => HOSTED_OUTPUT_LIMIT,
        _ => SELF_HOSTED_OUTPUT_LIMIT,
    };
    let fitting = window.map_or(usual, |window| usual.min(Tokens((window.0 / 4).max(1))));
    settings.max_output_tokens.unwrap_or(fitting)
}
