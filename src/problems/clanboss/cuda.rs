//! The host side of kernels/clanboss.cu.

use cudarc::driver::{CudaFunction, DeviceRepr, LaunchConfig, PushKernelArg};

use super::plan::{FIRST_MEMORY, Plan, READY, SCALE, Slot};
use super::rules::{FULL_METER, Kind, TEAM};
use crate::gpu::{Gpu, Kernel};
use crate::problems::search::{self, GpuHits, Search, Span, Tally};
use crate::support::error::Result;

const THREADS: u32 = 64;
const BUNDLES_PER_THREAD: u32 = 2;
const BUNDLES_PER_LAUNCH: u64 = 1 << 25;

#[repr(C)]
struct KernelSlot {
    speed_stride: u64,
    delay_stride: u64,
    bundle_stride: u64,
    speeds: u32,
    delay_groups: u32,
    shared_delays: u32,
    min_speed: u32,
    min_delay: u32,
    rank: u32,
    kind: u32,
    cooldown: u32,
}

#[repr(C)]
struct KernelPlan {
    slots: [KernelSlot; TEAM],
    first_bundle: u64,
    bundles: u64,
    boss_speed: u32,
    turns: u32,
    hopeful: u32,
}

// SAFETY: plain numbers, laid out like `Plan` in the kernel.
unsafe impl DeviceRepr for KernelPlan {}

pub fn kernel() -> Kernel {
    let numbers = [
        ("SCALE", SCALE),
        ("READY", READY.into()),
        ("FIRST_MEMORY", FIRST_MEMORY),
        ("FULL_METER", FULL_METER),
        ("WARCASTER", Kind::Warcaster as u32),
        ("APOTHECARY", Kind::Apothecary as u32),
        ("KYMER", Kind::Kymer as u32),
        ("APOTHECARY_GIFT", Kind::Apothecary.gift()),
        ("KYMER_GIFT", Kind::Kymer.gift()),
    ];
    let defines = numbers
        .map(|(name, number)| format!("#define {name} {number}\n"))
        .concat();
    let source = include_str!("../../../kernels/clanboss.cu");
    search::kernel("clanboss.cu", &format!("{defines}#line 1\n{source}"))
}

pub struct Searcher<'a> {
    gpu: &'a Gpu,
    /// Entry `n` is the kernel for a team in which `n` champions besides the leader have a skill.
    functions: Vec<CudaFunction>,
    hits: GpuHits,
}

impl<'a> Searcher<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        let functions = (0..TEAM).map(|skills| module.load_function(&format!("search_{skills}")));
        Ok(Self {
            gpu,
            functions: functions.collect::<Result<_, _>>()?,
            hits: GpuHits::new(gpu)?,
        })
    }

    pub fn search(&mut self, plan: &Plan, search: Search) -> Result<Tally> {
        let function = &self.functions[plan.skills];
        search.on_gpu(
            &mut self.hits,
            BUNDLES_PER_LAUNCH * plan.bundle_len,
            |launch| {
                let plan = KernelPlan::new(plan, launch.span);
                let grid = LaunchConfig {
                    grid_dim: (
                        (plan.bundles as u32).div_ceil(BUNDLES_PER_THREAD * THREADS),
                        1,
                        1,
                    ),
                    block_dim: (THREADS, 1, 1),
                    shared_mem_bytes: 0,
                };
                let mut builder = self.gpu.stream.launch_builder(function);
                // SAFETY: these are the kernel's two arguments, and it writes only through `launch`.
                unsafe { builder.arg(launch).arg(&plan).launch(grid) }?;
                Ok(())
            },
        )
    }
}

impl KernelPlan {
    fn new(plan: &Plan, span: Span) -> Self {
        let bundles = plan.bundles(span);
        Self {
            slots: plan
                .slots
                .each_ref()
                .map(|slot| KernelSlot::new(plan, slot)),
            first_bundle: bundles.start,
            bundles: bundles.end - bundles.start,
            boss_speed: plan.ranges.boss_speed,
            turns: plan.ranges.turns,
            hopeful: plan.hopeful.into(),
        }
    }
}

impl KernelSlot {
    fn new(plan: &Plan, slot: &Slot) -> Self {
        let kind = slot.champion.kind;
        let (below, own) = plan.radices.split_at(2 * slot.place);
        Self {
            speed_stride: slot.speed_stride,
            delay_stride: slot.delay_stride,
            bundle_stride: below.iter().product(),
            speeds: own[0] as u32,
            delay_groups: own[1] as u32,
            shared_delays: slot.shared_delays,
            min_speed: slot.champion.speeds.min,
            min_delay: slot.champion.delays.min,
            rank: slot.rank().into(),
            kind: kind as u32,
            cooldown: kind.cooldown(),
        }
    }
}
