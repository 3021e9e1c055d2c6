//! Parses the DATASET argument, and builds, caches and checks dataset files.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::cuda_dag::DagBuilder;
use super::dag::{Dag, ROW_BYTES, Row, TABLE_ROWS, computed_row};
use super::epoch::{Epoch, build_items};
use super::item::ITEMS_PER_ROW;
use super::pages::HugePages;
use crate::gpu::Gpu;
use crate::problems::search::Progress;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};
use crate::support::output::warn;
use crate::support::text::quote;
use crate::support::{cache, files};

const CACHE_FOLDER: &str = "progpow";
/// Datasets are built and uploaded in pieces of this many rows, which is 16 MiB.
pub const SLAB_ROWS: u32 = 1 << 16;
/// With at least this many rows, a GPU builds a dataset faster than the CPU, even with its
/// start-up.
const ROWS_WORTH_A_GPU: u32 = 1 << 18;
/// In a file that the user gives, this many rows are checked besides the hot table.
const SAMPLED_ROWS: u64 = 256;

/// What the DATASET argument asks for.
#[derive(Debug, PartialEq)]
pub enum DatasetChoice {
    File(PathBuf),
    /// A cached file with this many rows.
    Rows(u32),
    /// The whole DAG, computed from the light cache instead of read from a file.
    Light,
}

/// A dataset that is ready to use.
pub enum Dataset {
    File { path: PathBuf, rows: u32 },
    Light { light_cache: HugePages, rows: u32 },
}

impl DatasetChoice {
    pub fn parse(word: &Path, epoch: Epoch) -> Result<Self> {
        let text = word.to_str().unwrap_or_default();
        if text.eq_ignore_ascii_case("full") {
            Ok(Self::Rows(epoch.rows()))
        } else if text.eq_ignore_ascii_case("light") {
            Ok(Self::Light)
        } else if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
            Ok(Self::File(word.to_owned()))
        } else {
            let rows = possible_rows(text.parse().unwrap_or(u64::MAX), epoch);
            let refuse = |rule| Error::input(format_args!("DATASET {}: {rule}", quote(text)));
            rows.map(Self::Rows).map_err(refuse)
        }
    }
}

fn possible_rows(rows: u64, epoch: Epoch) -> Result<u32, String> {
    let (number, most) = (epoch.0, epoch.rows());
    let rows = u32::try_from(rows)
        .ok()
        .filter(|rows| (TABLE_ROWS..=most).contains(rows));
    rows.ok_or_else(|| format!("a dataset of epoch {number} has from {TABLE_ROWS} to {most} rows"))
}

impl Dataset {
    /// If the dataset is not in the cache yet, it is built on `gpu`, or without one on all cores.
    pub fn open(dataset_choice: &DatasetChoice, epoch: Epoch, gpu: Option<&Gpu>) -> Result<Self> {
        match *dataset_choice {
            DatasetChoice::File(ref path) => Ok(Self::File {
                rows: check_samples(path, epoch)?,
                path: path.clone(),
            }),
            DatasetChoice::Rows(rows) => Ok(Self::File {
                path: cached_file(epoch, rows, gpu)?,
                rows,
            }),
            DatasetChoice::Light => Self::light(epoch, epoch.rows()),
        }
    }

    pub fn light(epoch: Epoch, rows: u32) -> Result<Self> {
        let light_cache = light_cache(epoch)?;
        Ok(Self::Light { light_cache, rows })
    }

    pub fn rows(&self) -> u32 {
        let (Self::File { rows, .. } | Self::Light { rows, .. }) = self;
        *rows
    }

    pub fn load(self) -> Result<Dag> {
        match self {
            Self::File { path, rows } => {
                let mut items = HugePages::zeroed(rows as usize * ITEMS_PER_ROW)?;
                let read =
                    File::open(&path).and_then(|mut file| file.read_exact(items.bytes_mut()));
                read.map_err(|cause| Error::unreadable(&path, &cause))?;
                Ok(Dag::stored(items))
            }
            Self::Light { light_cache, rows } => Ok(Dag::light(light_cache, rows)),
        }
    }
}

fn light_cache(epoch: Epoch) -> Result<HugePages> {
    let key = format!("epoch-{}.light", epoch.0);
    let mut pages = HugePages::zeroed(epoch.light_items())?;
    match cache::load(CACHE_FOLDER, &key) {
        Some(bytes) if bytes.len() == pages.bytes().len() => {
            pages.bytes_mut().copy_from_slice(&bytes)
        }
        _ => {
            epoch.build_light_cache(pages.items_mut());
            cache::store(CACHE_FOLDER, &key, pages.bytes());
        }
    }
    Ok(pages)
}

/// Returns a file of `rows` rows for other programs to read. If it must be built, the faster of the
/// GPU and the CPU builds it.
pub fn public_file(epoch: Epoch, rows: u32) -> Result<PathBuf> {
    let gpu = (rows >= ROWS_WORTH_A_GPU)
        .then(Gpu::open)
        .and_then(Result::ok);
    cached_file(epoch, rows, gpu.as_ref())
}

/// Returns the cached file of `rows` rows. It is built if it is missing or does not match its
/// checksum.
fn cached_file(epoch: Epoch, rows: u32, gpu: Option<&Gpu>) -> Result<PathBuf> {
    let name = format!("epoch-{}-{rows}-rows", epoch.0);
    let path = cache::folder(CACHE_FOLDER)?.join(format!("{name}.dag"));
    let checksum_key = format!("{name}.checksum");
    let checksum = || {
        ContentHash::default()
            .with_file(&path)
            .map(ContentHash::key)
    };
    if let Some(expected) = cache::load(CACHE_FOLDER, &checksum_key).filter(|_| path.exists()) {
        if checksum().is_ok_and(|found| found.as_bytes() == expected) {
            return Ok(path);
        }
        warn(format_args!(
            "{} is damaged; building it again",
            path.display()
        ));
    }
    build(&path, epoch, rows, gpu)?;
    cache::store(CACHE_FOLDER, &checksum_key, checksum()?.as_bytes());
    Ok(path)
}

fn build(path: &Path, epoch: Epoch, rows: u32, gpu: Option<&Gpu>) -> Result<()> {
    /// The items that a thread takes at a time.
    const SHARE: usize = 256;
    let light_cache = light_cache(epoch)?;
    let on_gpu = gpu
        .map(|gpu| DagBuilder::load(gpu, &light_cache))
        .transpose()?;
    let progress = Progress::new(rows.into(), "dataset rows");
    let slab = |first_row: u32| -> Result<HugePages> {
        let slab_rows = SLAB_ROWS.min(rows - first_row);
        let mut slab = HugePages::zeroed(slab_rows as usize * ITEMS_PER_ROW)?;
        match &on_gpu {
            Some(builder) => builder.download(first_row, slab.bytes_mut())?,
            None => {
                slab.items_mut()
                    .par_chunks_mut(SHARE)
                    .enumerate()
                    .for_each(|(share, items)| {
                        let first = first_row as usize * ITEMS_PER_ROW + share * SHARE;
                        build_items(light_cache.items(), first as u32, items);
                    })
            }
        }
        progress.advance(slab_rows.into());
        Ok(slab)
    };
    let written = files::write(path, |file| {
        let mut firsts = (0..rows).step_by(SLAB_ROWS as usize);
        firsts.try_for_each(|first| file.write_all(slab(first).map_err(io::Error::other)?.bytes()))
    });
    // podium chose this path, so a failure is not reported as bad input.
    written.map_err(Error::failure)
}

/// Checks a dataset file that the user gave, and returns its number of rows. A full check would
/// cost as much as building the file, so this checks the hot table and evenly spaced rows,
/// including the last.
fn check_samples(path: &Path, epoch: Epoch) -> Result<u32> {
    let unreadable = |cause| Error::unreadable(path, &cause);
    // Opening a pipe could wait for ever.
    let found = path.metadata().map_err(unreadable)?;
    if !found.is_file() {
        return Err(Error::in_file(path, "a dataset must be a regular file"));
    }
    let (whole_rows, rest) = (
        found.len() / ROW_BYTES as u64,
        found.len() % ROW_BYTES as u64,
    );
    if rest != 0 {
        let cause = format!(
            "the dataset is cut short: row {whole_rows} has {rest} of its {ROW_BYTES} bytes"
        );
        return Err(Error::in_file(path, cause));
    }
    let rows = possible_rows(whole_rows, epoch).map_err(|rule| {
        let fault = if whole_rows < TABLE_ROWS.into() {
            "cut short"
        } else {
            "too long"
        };
        Error::in_file(
            path,
            format_args!("the dataset is {fault}: it has {whole_rows} rows, and {rule}"),
        )
    })?;

    let (file, light_cache) = (File::open(path).map_err(unreadable)?, light_cache(epoch)?);
    let spaced = (1..=SAMPLED_ROWS).map(|sample| (whole_rows - 1) * sample / SAMPLED_ROWS);
    for index in (0..TABLE_ROWS.into()).chain(spaced) {
        let mut bytes = [0; ROW_BYTES];
        file.read_exact_at(&mut bytes, index * ROW_BYTES as u64)
            .map_err(unreadable)?;
        let row: Row = computed_row(light_cache.items(), index as u32);
        if bytes != row.map(u32::to_le_bytes).as_flattened() {
            let cause = format!(
                "row {index} does not match epoch {}; the dataset is damaged, or it was built for another epoch",
                epoch.0
            );
            return Err(Error::in_file(path, cause));
        }
    }
    Ok(rows)
}
