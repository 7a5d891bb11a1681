//! The values of `--domain` and `--exclude-domain`: their stored form, and the set in which hosts are looked up.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::document::host::{is_ip_address, normalize_host, split_authority};
use crate::value_list::{ListSyntax, Plausibility, visit_list_values};

/// A longer list is stored as a reference, because the recipe is part of the cluster state.
const MAX_STORED_DOMAIN_COUNT: usize = 20_000;
const MAX_PRINTED_DOMAIN_COUNT: usize = 10;
/// Reserved names, which the Public Suffix List does not have.
const SPECIAL_TOP_LEVEL_DOMAINS: [&str; 6] = ["example", "internal", "invalid", "local", "localhost", "test"];

const SYNTAX: ListSyntax = ListSyntax {
    // Some of these are top-level domains too, which `.host` selects.
    header_names: &["domain", "domains", "host", "hosts", "hostname", "site", "sites", "website", "url", "name"],
    rate_cell,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum DomainList {
    /// Normalized and sorted.
    Stored(Vec<String>),
    Referenced(ListReference),
}

/// A list that each run reads again from its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListReference {
    /// The values of the option, with an absolute path in each `@FILE`.
    arguments: Vec<String>,
    count: usize,
    digest: String,
    #[serde(skip)]
    loaded_set: OnceLock<DomainSet>,
}

impl PartialEq for ListReference {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// The sorted 64-bit hashes of the domains. With 5 million, one host in about 10^12 matches by accident.
#[derive(Clone, Debug)]
pub struct DomainSet(Arc<Vec<u64>>);

impl DomainList {
    /// `arguments` are the values of `option`. Returns `None` if there are none.
    pub fn from_arguments(option: &str, arguments: &[String]) -> Result<Option<Self>> {
        if arguments.is_empty() {
            return Ok(None);
        }
        // A file name such as `list.csv` is also a valid domain.
        let inline_arguments = arguments.iter().filter(|argument| !argument.starts_with('@'));
        if let Some(path) = inline_arguments.flat_map(|text| text.split(',')).find(|text| Path::new(text).is_file()) {
            bail!("{option} {path:?} is a file; use @{path} to read it, or add a trailing dot to mean the domain");
        }
        let mut domains = Vec::new();
        let set = read_domains(option, arguments, |domain| {
            if domains.len() <= MAX_STORED_DOMAIN_COUNT {
                domains.push(domain.to_owned());
            }
        })?;
        if domains.len() <= MAX_STORED_DOMAIN_COUNT {
            domains.sort_unstable();
            domains.dedup();
            return Ok(Some(Self::Stored(domains)));
        }
        let make_absolute = |argument: &String| match argument.strip_prefix('@') {
            Some(path) => anyhow::Ok(format!("@{}", std::path::absolute(PathBuf::from(path))?.display())),
            None => Ok(argument.clone()),
        };
        let arguments = arguments.iter().map(make_absolute).collect::<Result<_>>()?;
        let (count, digest) = (set.0.len(), set.compute_digest());
        Ok(Some(Self::Referenced(ListReference { arguments, count, digest, loaded_set: set.into() })))
    }

    /// Returns the values of the option, for a message. A long stored list is abbreviated.
    pub(super) fn list_arguments(&self) -> Vec<String> {
        let (Self::Stored(values) | Self::Referenced(ListReference { arguments: values, .. })) = self;
        let (printed, omitted) = values.split_at(values.len().min(MAX_PRINTED_DOMAIN_COUNT));
        match self {
            _ if !omitted.is_empty() => vec![format!("{} and {} more", printed.join(","), omitted.len())],
            Self::Stored(_) => vec![printed.join(",")],
            Self::Referenced(_) => printed.into(),
        }
    }

    pub(super) fn normalize(&mut self) -> Result<()> {
        let Self::Stored(domains) = self else { return Ok(()) };
        for domain in domains.iter_mut() {
            let parsed = parse_domain(domain.trim()).map(Cow::into_owned);
            *domain = parsed.with_context(|| format!("{domain:?} is not a domain such as example.org or de"))?;
        }
        domains.sort_unstable();
        domains.dedup();
        Ok(())
    }

    /// Fails if a referenced list is missing or has changed.
    pub fn load_set(&self, option: &str) -> Result<DomainSet> {
        let ListReference { arguments, count, digest, loaded_set } = match self {
            Self::Stored(domains) => {
                return Ok(DomainSet::from_hashes(domains.iter().map(|name| hash_domain(name)).collect()));
            }
            Self::Referenced(reference) => reference,
        };
        if let Some(set) = loaded_set.get() {
            return Ok(set.clone());
        }
        let next_step = "restore the list that the index was created with, or create a new index";
        let set = read_domains(option, arguments, |_| {})
            .with_context(|| format!("the recipe refers to a list of {count} domains; {next_step}"))?;
        ensure!(
            set.compute_digest() == *digest,
            "{option} {} has changed: it had {count} domains, and has {} now; {next_step}",
            arguments.join(" "),
            set.0.len()
        );
        Ok(loaded_set.get_or_init(|| set).clone())
    }
}

impl DomainSet {
    fn from_hashes(mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        hashes.shrink_to_fit();
        Self(hashes.into())
    }

    /// Whether the normalized `host` is one of the domains, or below one.
    pub fn contains_host(&self, host: &str) -> bool {
        let contains = |domain: &str| self.0.binary_search(&hash_domain(domain)).is_ok();
        contains(host)
            || (!is_ip_address(host) && host.match_indices('.').any(|(offset, _)| contains(&host[offset + 1..])))
    }

    fn compute_digest(&self) -> String {
        format!("{:016x}", self.0.iter().fold(0, |digest, hash| xxh3_64_with_seed(&hash.to_le_bytes(), digest)))
    }
}

fn hash_domain(domain: &str) -> u64 {
    xxh3_64(domain.as_bytes())
}

fn read_domains(option: &str, arguments: &[String], mut visit: impl FnMut(&str)) -> Result<DomainSet> {
    let mut hashes = Vec::new();
    visit_list_values(option, arguments, &SYNTAX, |value| {
        let Some(domain) = parse_domain(value) else {
            bail!("{option} {value:?} is not a domain such as example.org or de; for a path, use --url-match");
        };
        hashes.push(hash_domain(&domain));
        visit(&domain);
        Ok(())
    })?;
    Ok(DomainSet::from_hashes(hashes))
}

/// Also accepts `*.example.org`, `.example.org` and the URL of a home page.
fn parse_domain(text: &str) -> Option<Cow<'_, str>> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-'));
    let (host, path) = match is_plain {
        true => (text, ""),
        false => split_authority(text.split_once("://").map_or(text, |(_, rest)| rest)),
    };
    let host = normalize_host(host.strip_prefix("*.").or(host.strip_prefix('.')).unwrap_or(host))?;
    let is_name = || {
        host.split('.').all(|label| !label.is_empty())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_'))
    };
    (matches!(path, "" | "/") && (is_name() || is_ip_address(&host))).then_some(host)
}

fn rate_cell(cell: &str) -> Plausibility {
    let Some(domain) = parse_domain(cell) else {
        let may_be_mistyped = cell.contains('.') && !cell.contains(' ') && cell.contains(char::is_alphabetic);
        return if may_be_mistyped { Plausibility::Possible } else { Plausibility::None };
    };
    let top_level_domain = domain.rsplit('.').next().unwrap_or_default();
    let is_known = psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix.is_known())
        || SPECIAL_TOP_LEVEL_DOMAINS.contains(&top_level_domain);
    match (cell.contains('.'), is_known || is_ip_address(&domain)) {
        (true, true) => Plausibility::Typical,
        (false, true) => Plausibility::Possible,
        (true, false) if top_level_domain.starts_with(char::is_alphabetic) => Plausibility::Possible,
        _ => Plausibility::None,
    }
}
