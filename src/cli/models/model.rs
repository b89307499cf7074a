//! `tools model`.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use crate::cli::ui::table::print_fields;
use crate::cli::ui::{format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Api, Message, Object, Price, Provider, Span};
use crate::error::Result;
use crate::llm::{self, Client, Model, ModelBackend, ModelCaller, ModelRequest};
use crate::mask::Mask;
use crate::store::Allowance;
use crate::text;
use crate::workspace::{DOTENV_FILE, SETTINGS_FILE, Session, Workspace, model_choice};

const TEST_PROMPT: &str = "Reply with the one word: ready";

#[derive(clap::Args)]
pub struct ModelArgs {
    #[command(subcommand)]
    command: Option<ModelCommand>,
}

#[derive(clap::Subcommand)]
enum ModelCommand {
    /// Choose the default model, in tools.yaml
    Use(ModelUseArgs),
    /// Send one short message to a model
    Test(ModelTestArgs),
}

#[derive(clap::Args)]
struct ModelUseArgs {
    /// anthropic, openai, gemini, openrouter, mistral, deepseek, groq, ollama or a provider of your own, and the model's id there
    #[arg(value_name = "PROVIDER[/ID]")]
    model: String,
    /// Add the provider, at this address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The API that the new provider speaks: openai (the default), openai-responses, anthropic or ollama
    #[arg(long, requires = "base_url")]
    api: Option<Api>,
    /// The variable that holds the new provider's key, if it needs one
    #[arg(long, value_name = "VARIABLE", requires = "base_url")]
    api_key_env: Option<String>,
}

#[derive(clap::Args)]
struct ModelTestArgs {
    /// PROVIDER/ID or an alias, in place of the default model
    model: Option<String>,
    /// How long to wait for the reply
    #[arg(long, default_value = "2m")]
    timeout: Span,
}

/// What `tools model` shows. While no model is chosen, only the aliases are filled in.
#[derive(Default, Serialize)]
struct DefaultModel {
    model: Option<String>,
    provider: Option<String>,
    id: Option<String>,
    api: Option<Api>,
    base_url: Option<String>,
    api_key_env: Option<String>,
    key_is_set: Option<bool>,
    price: Option<Price>,
    budget: Vec<Allowance>,
    models: BTreeMap<String, String>,
}

impl ModelArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = context.workspace()?;
        match self.command {
            None => context.present(&DefaultModel::of(&workspace)?, DefaultModel::print),
            Some(ModelCommand::Use(args)) => args.execute(context, workspace),
            Some(ModelCommand::Test(args)) => args.execute(context, workspace),
        }
    }
}

impl ModelUseArgs {
    fn execute(self, context: &CliContext, mut workspace: Workspace) -> Result<CliExit> {
        let name = self.model.trim().split('/').next().unwrap_or_default();
        let added = self.base_url.map(|url| Provider {
            api: self.api,
            base_url: Some(url),
            api_key_env: self.api_key_env,
            model_options: Object::new(),
        });
        let mut settings = workspace.settings.clone();
        settings
            .providers
            .extend(added.clone().map(|provider| (name.to_owned(), provider)));
        // The full id is written, so that an upgrade of `tools` never changes the model.
        let model = llm::resolve(&settings, &self.model)?;
        workspace.settings = model_choice::write(
            &workspace,
            &model.to_string(),
            added.as_ref().map(|added| (name, added)),
        )?;
        context.present(&DefaultModel::of(&workspace)?, |choice| {
            out::line(safe(&format!(
                "{SETTINGS_FILE} now has `model: {model}`, so model tools send what they read to {}",
                model.address()
            )));
            out::hint(&choice.missing_key().unwrap_or_else(|| "`tools model test` tries it".into()));
        })
    }
}

impl ModelTestArgs {
    fn execute(self, context: &CliContext, workspace: Workspace) -> Result<CliExit> {
        let model = llm::choose(&workspace.settings, self.model.as_deref())?;
        let client = Client::new(model, |name| workspace.variable(name))?;
        let mask = Mask::of(&Session::peek(workspace)?)?;
        let request = ModelRequest {
            asker: "model test",
            options: &Object::new(),
            messages: &[Message::User {
                content: TEST_PROMPT.into(),
            }],
            tools: &[],
            max_tokens: None,
        };
        let stop = context.stop()?.with_timeout(Some(self.timeout));
        let start = Instant::now();
        let reply = client
            .reply(
                request,
                &mut ModelCaller {
                    stop: &stop,
                    is_patient: false,
                    listener: &mut |_| (),
                },
            )
            .map_err(|failure| mask.error(failure.error))?;
        llm::check_finish(&reply).map_err(|error| mask.error(error))?;
        let seconds = start.elapsed().as_secs_f64();
        let said = mask.text(reply.content.trim());
        let usage = reply.usage;
        let report = json!({"model": reply.model, "reply": said, "duration_seconds": seconds,
            "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens});
        context.present(&report, |_| {
            let cost = format!(
                "{} ({} tokens in, {} out)",
                format::duration(seconds),
                usage.input_tokens,
                usage.output_tokens
            );
            out::line(safe(&format!(
                "{} answered in {cost}: {}",
                reply.model,
                text::shorten(&said, 200)
            )));
        })
    }
}

impl DefaultModel {
    fn of(workspace: &Workspace) -> Result<Self> {
        let models = workspace.settings.models.clone();
        if workspace.settings.model.is_none() {
            return Ok(Self {
                models,
                ..Self::default()
            });
        }
        let model: Model = llm::choose(&workspace.settings, None)?;
        // `None` when no key is needed: the provider takes none, or its key is optional and not set.
        let mut key_is_set = None;
        if let Some(variable) = model.key_variable.as_deref() {
            let is_set = workspace.variable(variable)?.is_some();
            if is_set || !model.key_is_optional {
                key_is_set = Some(is_set);
            }
        }
        let mut budget = Vec::new();
        if !workspace.settings.budget.is_empty() {
            let store = Session::peek(workspace.clone())?.store;
            budget = store.allowances(&workspace.settings.budget, workspace.today())?;
        }
        Ok(Self {
            model: Some(model.to_string()),
            base_url: Some(model.address()),
            api: Some(model.api),
            provider: Some(model.provider),
            id: Some(model.id),
            api_key_env: if key_is_set.is_some() {
                model.key_variable
            } else {
                None
            },
            price: model.price,
            budget,
            key_is_set,
            models,
        })
    }

    fn missing_key(&self) -> Option<String> {
        if self.key_is_set != Some(false) {
            return None;
        }
        let variable = self.api_key_env.as_ref()?;
        Some(format!(
            "add {variable}=… to {DOTENV_FILE}, then try it with `tools model test`"
        ))
    }

    fn print(&self) {
        let (Some(model), Some(api), Some(base_url)) = (&self.model, self.api, &self.base_url)
        else {
            out::line("no model has been chosen, so nothing is sent to any");
            return out::hint(llm::HOW_TO_CHOOSE);
        };
        let state = if self.key_is_set == Some(true) {
            "set"
        } else {
            "not set"
        };
        let key = self
            .api_key_env
            .as_ref()
            .map_or("none needed".into(), |variable| {
                format!("{variable} ({state})")
            });
        let aliases: Vec<String> = self
            .models
            .iter()
            .map(|(alias, model)| format!("{alias}: {model}"))
            .collect();
        let price = match self.price {
            None => "unknown; `prices` in tools.yaml sets it".into(),
            Some(price) if price == Price::FREE => "free".into(),
            Some(Price { input, output, .. }) => {
                format!("{input} in and {output} out, for a million tokens")
            }
        };
        print_fields(&[
            ("model", safe(model)),
            ("api", format!("{api}, at {}", safe(base_url))),
            ("key", safe(&key)),
            ("price", price),
            (
                "budget",
                self.budget
                    .iter()
                    .map(Allowance::to_string)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            ("aliases", safe(&aliases.join("\n"))),
        ]);
        if let Some(hint) = self.missing_key() {
            out::hint(&hint);
        }
    }
}
