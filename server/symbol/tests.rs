use proptest::prelude::*;

use super::*;
use crate::testing::{corpus, seeded};

fn levels(symbol: &str) -> [String; 5] {
    let full = match demangle_all([symbol].into_iter()).remove(0) {
        Demangled::Readable(text) => text,
        _ => symbol.into(),
    };
    [Level::One, Level::Two, Level::Three, Level::Four, Level::Full].map(|level| shorten(&full, level).into())
}

fn is_balanced(name: &str) -> bool {
    let name = regex::Regex::new(r"operator ?(<<=?|>>=?|<=>|<=?|>=?|->\*?)|->").unwrap().replace_all(name, "");
    let mut open = Vec::new();
    for character in name.chars() {
        if let Some(kind) = "<([{".find(character) {
            open.push(kind);
        } else if let Some(kind) = ">)]}".find(character)
            && open.pop() != Some(kind)
        {
            return false;
        }
    }
    open.is_empty()
}

#[test]
fn each_level_shows_one_more_layer() {
    let [one, two, three, four, full] =
        levels("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_");
    assert_eq!(one, "at::native::vectorized_elementwise_kernel");
    assert_eq!(two, "at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<…>, array<…>>");
    assert_eq!(three, "at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3ul>>");
    assert_eq!(four, format!("{three}(int, CUDAFunctor_add<float>, array<char*, 3ul>)"));
    assert!(full.starts_with("void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>"));
}

#[test]
fn level_one_is_the_qualified_name_in_every_spelling() {
    for (symbol, name) in [
        ("_Z5scalePf.kd", "scale"),
        ("scale(float*) [clone .kd]", "scale"),
        ("scale(float*) (.kd)", "scale"),
        ("__amd_rocclr_copyBuffer.kd", "__amd_rocclr_copyBuffer"),
        ("_ZTS5Scale", "Scale"),
        ("_Z5scalePf@plt", "scale"),
        ("__device_stub__Z5scalePf", "scale"),
        ("__omp_offloading_fd00_1a2b__Z5scalePf_l12", "scale::{omp target line 12}"),
        ("?scale@math@@YAXPEAM@Z", "math::scale"),
        ("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place"),
        ("std::enable_if<!T7, void>::type gemvx::kernel<int, (int)4>(T1)", "gemvx::kernel"),
        ("std::ostream& std::operator<< <char>(std::ostream&, char const*)", "std::operator<<"),
        ("Less::operator()(int, int) const", "Less::operator()"),
        ("void run<Op::operator()<int>(long)::{lambda(int)#1}>(int)", "run"),
        ("void <unnamed>::tile<32>(float *)", "(anonymous namespace)::tile"),
        ("void unnamed>::tile<32>(float *)", "(anonymous namespace)::tile"),
        ("run(int)::'lambda0'(int)::operator()(int) const", "run::{lambda#2}::operator()"),
        ("run(int)::[lambda(int) (instance 2)]::operator()(int) const", "run::{lambda#2}::operator()"),
        ("void scale<Tile<float, Shape<1", "scale"),
    ] {
        assert_eq!(levels(symbol)[0], name, "{symbol}");
    }
}

#[test]
fn other_languages_read_the_same_at_every_level() {
    for name in [
        "<module>",
        "main.(*T).Run",
        "Foo.<init>",
        "Memcpy HtoD (Pageable -> Device)",
        "[CUDA memcpy HtoD]",
        "(garbage collector)",
    ] {
        assert_eq!(levels(name), [name; 5]);
    }
}

#[test]
fn a_launcher_shows_its_functor_at_the_default_level() {
    let name = "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<float, float, float, \
                at::native::binary_internal::MulFunctor<float> > >(at::TensorIteratorBase&)::{lambda(int)#1}>(int)";
    assert_eq!(levels(name)[1], "at::native::elementwise_kernel<128, 2, MulFunctor<…>>");
}

#[test]
fn names_that_would_stall_or_overflow_a_demangler_stay_raw() {
    let cut_off = format!("_Z1fI{}", "N1aI".repeat(40));
    let too_deep = format!("_Z1f{}i", "P".repeat(100_000));
    let doubling: String = (0..34)
        .map(|at| format!("1aIS{0}_S{0}_E", char::from_digit(at * 2 % 36, 36).unwrap().to_ascii_uppercase()))
        .collect();
    let (bomb, msvc) = (format!("_Z1f1aIiiE{doubling}"), format!("?f@@YAX{}H@Z", "PEA".repeat(3000)));
    let outcomes = demangle_all([&*cut_off, &too_deep, &msvc, &bomb, "_Z1fv"].into_iter());
    assert_eq!(outcomes[..3], [Demangled::Failed, Demangled::Failed, Demangled::Failed]);
    assert!(!matches!(&outcomes[3], Demangled::Readable(text) if text.len() > 256 << 10));
    assert_eq!(outcomes[4], Demangled::Readable("f()".into()));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_kernel_names_are_balanced_and_grow_with_the_level() {
    let path = corpus("names/kernels.tsv");
    let table = std::fs::read_to_string(path).unwrap();
    let words = |name: &str| {
        name.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for row in table.lines().skip(1) {
        let [raw, demangled, _] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (ours, theirs) = (levels(raw), levels(demangled));
        assert_eq!(ours[0], theirs[0], "{raw}");
        for names in [ours, theirs] {
            // A library's summary has words of its own.
            for pair in names[..4].windows(2).filter(|pair| pair.iter().all(|name| !name.contains(" #"))) {
                assert!(words(&pair[0]).iter().all(|word| words(&pair[1]).contains(word)), "{pair:#?}");
            }
            assert!(
                names[..4]
                    .iter()
                    .all(|name| is_balanced(name) && !name.starts_with("void ") && !name.starts_with("_Z")),
                "{names:#?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_mix_of_brackets_shortens_to_about_its_own_size(parts in prop::collection::vec(prop::sample::select(&[
        "<", ">", "(", ")", "[", "]", "{", "}", "::", ", ", " ", "a", "é", "operator", "'lambda'", "{lambda", "#1", "void ", "->", "*", "&", " const",
        "(anonymous namespace)", "BinaryFunctor", "...", ".kd", "(int)4", " as ", "`", "'",
    ][..]), 0..24)) {
        let name = parts.concat();
        for level in Level::ALL {
            prop_assert!(shorten(&name, level).len() <= name.len() * 5 + 16);
        }
    }
}

#[test]
fn generated_kernel_names_start_with_operation_type_and_tile() {
    for (whole, start) in [
        ("nvjet_tst_144x128_64x6_2x1_v_bz_bias_TNN", "gemm bf16 TN 144x128x64 (cuBLAS nvjet #"),
        ("ampere_sgemm_32x32_sliced1x4_tn", "gemm fp32 TN 32x32 (cuBLAS #"),
        (
            "sm80_xmma_fprop_implicit_gemm_tf32f32_f32_nhwckrsc_tilesize128x128x16_stage4",
            "conv_fprop tf32 128x128x16 (cuDNN #",
        ),
        (
            "void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_64x3_tn_align2>(P)",
            "gemm bf16 TN 256x128 (CUTLASS #",
        ),
        ("igemm_wrw_gtcx2_nhwc_bf16_bx0_ex1_bt128x64x32_wt32x32x8.kd", "conv_wrw bf16 nhwc 128x64x32 (MIOpen #"),
        ("triton_poi_fused__to_copy_add_view_silu_12", "add_silu 12 (Triton pointwise #"),
        (
            "void ck_tile::kentry<2, ck_tile::FmhaFwdKernel<ck_tile::P<_Float16, ck_tile::TileShape<ck_tile::sequence<128, 64> > > >, \
             ck_tile::FmhaFwdKernel<int>::FmhaFwdBatchModeKargs>(int)",
            "FmhaFwd fp16 128x64 (CK #",
        ),
    ] {
        let short = super::shorten(whole, Level::Two);
        assert!(short.starts_with(start) && short.chars().count() <= 60, "{short}");
    }
}
