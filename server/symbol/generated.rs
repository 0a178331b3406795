//! Summarises the names that GPU libraries generate, which are a list of tuning parameters.
//!
//! `Cijk_Alik_Bljk_BBS_BH_…_MT128x256x32_MI16x16x1_…` becomes `gemm bf16 TN 128x256x32 (Tensile #5c1e)`. The tag is a hash of
//! the name, so kernels that differ only in what is left out stay apart.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

pub const MAX_CHARACTERS: usize = 60;

pub struct Generated {
    operation: String,
    /// The number type, the layout and the tile, as far as the name gives them.
    details: Vec<String>,
    library: &'static str,
}

/// The first group of the first match of an expression in a text.
macro_rules! find {
    ($expression:literal, $text:expr) => {{
        static COMPILED: LazyLock<Regex> = LazyLock::new(|| Regex::new($expression).expect("the expression is valid"));
        COMPILED.captures($text).map(|groups| groups.extract::<1>().1[0])
    }};
}

const NVIDIA_ARCHITECTURES: [&str; 6] = ["maxwell_", "volta_", "turing_", "ampere_", "hopper_", "cudnn_"];
/// Names that start so are cut if they are long, although their parts are not known.
const OTHER_STARTS: [(&str, &str); 5] =
    [("fmha", "FMHA"), ("miopen", "MIOpen"), ("MIOpen", "MIOpen"), ("naive_conv_", "MIOpen"), ("cudnn_", "cuDNN")];
/// The namespaces of libraries whose kernels are C++ templates.
const NAMESPACES: [(&str, &str); 7] = [
    ("cutlass", "CUTLASS"),
    ("ck::", "CK"),
    ("ck_tile::", "CK"),
    ("cudnn::", "cuDNN"),
    ("cask_", "cuDNN"),
    ("internal::gemvx::", "cuBLAS"),
    ("gemv2", "cuBLAS"),
];
/// Operators in a Triton kernel's name that compute nothing.
const RESHAPES: [&str; 12] =
    ["to", "copy", "view", "unsafe", "transpose", "permute", "unsqueeze", "unbind", "clone", "expand", "empty", "like"];

impl Generated {
    fn new(operation: &str, details: &[Option<&str>], library: &'static str) -> Option<Self> {
        let details = details.iter().flatten().map(|&detail| detail.into()).collect();
        Some(Self { operation: operation.into(), details, library })
    }

    /// For a name that is one identifier.
    pub fn of_identifier(name: &str) -> Option<Self> {
        let starts = |start: &str| name.starts_with(start);
        if starts("Cijk_") || starts("Custom_Cijk_") {
            tensile(name)
        } else if starts("nvjet_") {
            nvjet(name)
        } else if starts("triton_") {
            triton(name)
        } else if starts("igemm_") {
            let operation = format!("conv_{}", find!("^igemm_(fwd|bwd|wrw)_", name)?);
            let details = [number_type(name), find!("_(nhwc|nchw)_", name), find!("_bt([0-9x]+)", name)];
            Self::new(&operation, &details, "MIOpen")
        } else if starts("cutlass") {
            by_nvidias_scheme(name, Some("CUTLASS"))
        } else if starts("bmm_") || starts("gemm_") {
            let tile = find!("_t([0-9]+x[0-9]+x[0-9]+).*_sm[0-9]+", name)?;
            Self::new(name.split('_').next()?, &[number_type(name), Some(tile)], "TensorRT-LLM")
        } else {
            let is_nvidias = NVIDIA_ARCHITECTURES.into_iter().any(starts) || starts("sm") && name.contains("_xmma_");
            is_nvidias.then(|| by_nvidias_scheme(name, None)).flatten().or_else(|| {
                let (_, library) = OTHER_STARTS.into_iter().find(|(start, _)| starts(start))?;
                Self::new(name, &[], library).filter(|_| name.len() > MAX_CHARACTERS)
            })
        }
    }

    /// For a C++ template. `short` is its name at the default level, and `whole` all of it.
    pub fn of_template(short: &str, whole: &str) -> Option<Self> {
        let (_, library) = NAMESPACES.into_iter().find(|(start, _)| short.starts_with(start))?;
        if let Some(generated) = find!("<(cutlass[a-z0-9_]+)>", short) {
            return by_nvidias_scheme(generated, Some(if short.contains("cudnn") { "cuDNN" } else { library }));
        }
        if short.chars().count() <= MAX_CHARACTERS {
            return None;
        }
        // These two only enter the kernel that is their argument.
        let entered = find!("^(?:ck_tile::kentry|cutlass::device_kernel)<.*?([A-Z][A-Za-z0-9_]+)<", short);
        let own = short.split('<').next()?.rsplit("::").next()?.trim_start_matches("kernel_");
        let operation = if library == "cuBLAS" { "gemv" } else { entered.unwrap_or(own).trim_end_matches("Kernel") };
        let tile = find!("Shape<ck_tile::sequence<([0-9, ]+)>", whole).map(|sizes| sizes.replace(", ", "x"));
        Self::new(operation, &[number_type(whole), tile.as_deref()], library)
    }

    /// Such as `gemm (Tensile)`.
    pub fn family(&self) -> String {
        fit(&self.operation, "", &format!(" ({})", self.library))
    }

    /// `identity` is all that tells this kernel from others.
    pub fn summary(&self, identity: &str) -> String {
        let details: String = self.details.iter().map(|detail| format!(" {detail:.16}")).collect();
        fit(&self.operation, &details, &format!(" ({} #{:04x})", self.library, xxh3_64(identity.as_bytes()) >> 48))
    }
}

/// Cuts the operation, and then the details, until the whole fits.
fn fit(operation: &str, details: &str, end: &str) -> String {
    const LEAST_OF_OPERATION: usize = 24;
    let room = MAX_CHARACTERS - end.len();
    let for_operation = room.saturating_sub(details.len()).max(LEAST_OF_OPERATION);
    let operation = match operation.chars().count() > for_operation {
        true => format!("{operation:.0$}…", for_operation - 1),
        false => operation.into(),
    };
    format!("{:.room$}{end}", operation + details)
}

/// The first number type that a name spells out.
fn number_type(name: &str) -> Option<&'static str> {
    let word = find!(
        "((?i)bf16|bfloat16|bhalf|unsigned short|tf32|e4m3|e5m2|fp8|e2m1|fp4|fp16|f16|_Float16|half|fp32|f32|float|fp64|f64|double|int8|i8i8)",
        name
    )?;
    Some(match &*word.to_lowercase() {
        "bf16" | "bfloat16" | "bhalf" | "unsigned short" => "bf16",
        "tf32" => "tf32",
        "e4m3" | "e5m2" | "fp8" => "fp8",
        "e2m1" | "fp4" => "fp4",
        "fp16" | "f16" | "_float16" | "half" => "fp16",
        "fp32" | "f32" | "float" => "fp32",
        "fp64" | "f64" | "double" => "fp64",
        _ => "int8",
    })
}

/// A matrix is transposed if its indices are `lik` for A, or `jlk` for B. The types follow, the input's first.
fn tensile(name: &str) -> Option<Generated> {
    let Some(indices) = find!("Cijk_(A[a-z]{3}_B[a-z]{3}_[A-Z0-9]+)", name) else {
        return Generated::new(name, &[], "Tensile").filter(|_| name.len() > MAX_CHARACTERS);
    };
    let layout = ["Alik", "Bjlk"].map(|transposed| if indices.contains(transposed) { "T" } else { "N" }).concat();
    let types =
        [("F8", "fp8"), ("B8", "fp8"), ("I8", "int8"), ("B", "bf16"), ("H", "fp16"), ("S", "fp32"), ("D", "fp64")];
    let input = types.into_iter().find(|(letters, _)| indices["Alik_Bljk_".len()..].starts_with(letters));
    Generated::new("gemm", &[input.map(|(_, name)| name), Some(&layout), find!("_MT([0-9x]+)", name)], "Tensile")
}

/// `nvjet_tst_144x128_64x6_2x1_v_bz_bias_TNN`: the types, the tile, and its depth with the number of stages.
fn nvjet(name: &str) -> Option<Generated> {
    let input = match find!("^nvjet_(?:sm[0-9]+_)?([a-z])", name)? {
        "t" => Some("bf16"),
        "h" => Some("fp16"),
        "s" => Some("fp32"),
        "q" => Some("fp8"),
        _ => None,
    };
    let tile = find!("_([0-9]+x[0-9]+_[0-9]+)x[0-9]", name).map(|sizes| sizes.replace('_', "x"));
    Generated::new("gemm", &[input, find!("_([NT]{2})[NT]$", name), tile.as_deref()], "cuBLAS nvjet")
}

/// cuBLAS, cuDNN and CUTLASS name their kernels alike: `ampere_sgemm_32x32_sliced1x4_tn`.
fn by_nvidias_scheme(name: &str, library: Option<&'static str>) -> Option<Generated> {
    let operation = match find!("(fprop|dgrad|wgrad|winograd|[sh0-9]cudnn|gemm|sdpa)", name)? {
        "gemm" => "gemm".into(),
        "sdpa" => format!("attention_{}", find!("([fb]prop)", name).unwrap_or("flash")),
        word if word.ends_with("cudnn") => if name.contains("winograd") { "conv_winograd" } else { "conv" }.into(),
        direction => format!("conv_{direction}"),
    };
    let by_letter = || match find!("_(s|d|h[0-9]*|s1688)(?:gemm|cudnn)", name)? {
        "s" => Some("fp32"),
        "s1688" => Some("tf32"),
        "d" => Some("fp64"),
        _ => Some("fp16"),
    };
    let layout = find!("_([nt]{2})(?:_|$)", name).filter(|_| operation == "gemm").map(str::to_uppercase);
    let tile = find!("(?:_|tilesize)([0-9]+x[0-9x]+)", name);
    let library = library.unwrap_or(if operation == "gemm" { "cuBLAS" } else { "cuDNN" });
    Generated::new(&operation, &[number_type(name).or_else(by_letter), layout.as_deref(), tile], library)
}

/// `triton_poi_fused__to_copy_add_mul_12`: the kind of loop, the fused operators, and a running number.
fn triton(name: &str) -> Option<Generated> {
    let (kind, rest) = name.strip_prefix("triton_")?.split_once("_fused_")?;
    let library = match kind {
        "poi" => "Triton pointwise",
        "red" | "per" | "spl" => "Triton reduction",
        _ => "Triton",
    };
    let mut words: Vec<&str> = rest.split('_').filter(|word| !word.is_empty()).collect();
    let number = words.pop_if(|word| word.parse::<u32>().is_ok());
    if words.iter().any(|word| !RESHAPES.contains(word)) {
        words.retain(|word| !RESHAPES.contains(word));
    }
    Generated::new(&if words.is_empty() { "kernel".into() } else { words.join("_") }, &[number], library)
}
