//! Gives the functions of a JavaScript bundle the names, files and lines that they have in their source.

use std::collections::BTreeMap;
use std::sync::Arc;

use sourcemap::{DecodedMap, SourceMap, Token};

use super::read::input::Within;
use crate::binary::SymbolSearch;
use crate::profile::{Builder, FrameId, FrameSpec, Kind, base_name};
use crate::symbol::Definition;

/// The formats for which the command line looks for maps.
const FORMATS: [&str; 3] = ["cpuprofile", "heapprofile", "trace-event"];
/// What may stand between a function's name and the place where V8 says that the function starts.
const AFTER_NAME: [&str; 7] = ["", "=", ":", " = ", "=function", " = function", "{constructor"];

/// A map's JSON, under the name of its bundle with `.map` added.
pub type NamedMap = (String, Arc<[u8]>);

pub fn parse(json: &[u8]) -> Result<SourceMap, sourcemap::Error> {
    match sourcemap::decode_slice(json)? {
        DecodedMap::Regular(map) => Ok(map),
        DecodedMap::Index(sections) => sections.flatten(),
        DecodedMap::Hermes(map) => Ok((*map).clone()),
    }
}

/// The path of one of a map's sources. The map is taken to lie beside its bundle.
pub fn source_path(bundle: &str, source: &str) -> String {
    let path = match source.split_once("://") {
        Some(("file", path)) => path.into(),
        // webpack puts the project's name first.
        Some((_, rest)) => rest.split_once('/').map_or(rest, |(_, path)| path).into(),
        None if source.starts_with('/') => source.into(),
        None => format!("{}{source}", &bundle[..bundle.len() - base_name(bundle).len()]),
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|&part| part != ".") {
        match parts.last() {
            Some(last) if part == ".." && !["", ".."].contains(last) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The frames of each JavaScript file.
fn frames_by_file(builder: &Builder) -> BTreeMap<String, Vec<FrameId>> {
    let mut by_file: BTreeMap<String, Vec<FrameId>> = BTreeMap::new();
    for frame in builder.all_frames() {
        if let FrameSpec { kind: Kind::Js, file, definition: Definition { line: 1.., .. }, .. } =
            builder.describe(frame)
        {
            by_file.entry(file.into()).or_default().push(frame);
        }
    }
    by_file
}

/// The maps that are at hand for a profile's files, without the text of their sources.
pub fn find(builder: &mut Builder, search: &SymbolSearch) -> Vec<NamedMap> {
    let Some(find_map) = &search.find_source_map else { return Vec::new() };
    let files = frames_by_file(builder).into_keys();
    let without_text = |file: String| {
        let (mut map, mut json) = (parsed_or_warn(&find_map(&file)?, &file, builder)?, Vec::new());
        (0..map.get_source_count()).for_each(|source| map.set_source_contents(source, None));
        map.to_writer(&mut json).ok()?;
        Some((format!("{}.map", without_query(&file)), json.into()))
    };
    files.filter_map(without_text).collect()
}

fn without_query(address: &str) -> &str {
    address.split('?').next().unwrap_or(address)
}

fn parsed_or_warn(json: &[u8], file: &str, builder: &mut Builder) -> Option<SourceMap> {
    parse(json)
        .map_err(|error| builder.warn(format!("The source map of {file} is damaged, so it is not used: {error}.")))
        .ok()
}

/// Of the maps that came before the profile in its archive, the one whose name ends most like the file's.
fn uploaded_map<'a>(maps: &'a [NamedMap], file: &str) -> Option<&'a [u8]> {
    let wanted = format!("{}.map", without_query(file));
    let common_parts =
        |name: &str| name.rsplit('/').zip(wanted.rsplit(['/', '\\'])).take_while(|(a, b)| a == b).count();
    maps.iter()
        .filter(|(name, _)| common_parts(name) > 0)
        .max_by_key(|(name, _)| common_parts(name))
        .map(|(_, json)| &**json)
}

pub fn apply(builder: &mut Builder, within: &Within) {
    let find_map = within.symbols.find_source_map.as_ref().filter(|_| FORMATS.contains(&builder.about.format.as_str()));
    if find_map.is_none() && within.source_maps.is_empty() {
        return;
    }
    let mut mapped = vec![Vec::new(); builder.all_frames().count()];
    for (file, frames) in frames_by_file(builder) {
        let json = uploaded_map(&within.source_maps, &file).map(<[u8]>::to_vec).or_else(|| find_map?(&file));
        let Some(map) = json.and_then(|json| parsed_or_warn(&json, &file, builder)) else { continue };
        for frame in frames {
            mapped[frame.index()].extend(original_frame(frame, &map, builder));
        }
    }
    builder.replace_frames(&mapped);
}

/// Both count from 0.
fn token_at(map: &SourceMap, line: u32, column: u32) -> Option<Token<'_>> {
    map.lookup_token(line, column).filter(|token| token.get_dst_line() == line && token.has_source())
}

fn original_frame(frame: FrameId, map: &SourceMap, builder: &mut Builder) -> Option<FrameId> {
    let FrameSpec { symbol, file, line, definition, .. } = builder.describe(frame);
    let (defined_line, defined_column) = (definition.line - 1, definition.column.saturating_sub(1));
    // A script's own code starts at its very first character, which says nothing of its sources.
    let start = token_at(map, defined_line, defined_column).filter(|_| (defined_line, defined_column) != (0, 0))?;
    let short_name = symbol.rsplit(['.', ' ']).next().unwrap_or(symbol);
    let name_token = AFTER_NAME.iter().filter(|_| !symbol.starts_with('(')).find_map(|between| {
        let column = defined_column.checked_sub((short_name.encode_utf16().count() + between.len()) as u32)?;
        token_at(map, defined_line, column).filter(|token| token.get_dst_col() == column)
    });
    // A map has no name for a token that the minifier left as it was.
    let name = name_token.and_then(|token| token.get_name());
    // A sample has a line and no column. So in minified code, only its function's first line is known.
    let sampled = (line > definition.line).then(|| token_at(map, line - 1, u32::MAX)).flatten();
    let sampled = sampled.filter(|token| token.get_src_id() == start.get_src_id()).unwrap_or(start);
    let (symbol, file) = (name.unwrap_or(symbol).to_owned(), source_path(file, start.get_source()?));
    let from_one = |number: u32| number.saturating_add(1);
    let definition = Definition { line: from_one(start.get_src_line()), column: from_one(start.get_src_col()) };
    Some(builder.frame(FrameSpec {
        file: &file,
        line: from_one(sampled.get_src_line()),
        definition,
        ..FrameSpec::named(&symbol, Kind::Js)
    }))
}
