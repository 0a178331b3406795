use std::path::Path;

const CORPUS: &str = "../shared/corpus";

fn main() {
    // These are embedded by macros, which cannot tell cargo about a new file.
    for folder in ["migrations", "static", "fixtures/examples"] {
        println!("cargo:rerun-if-changed={folder}");
    }
    // Tests that read the corpus of third-party profiles are ignored without it.
    if Path::new(CORPUS).exists() {
        println!("cargo:rerun-if-changed={CORPUS}");
        println!("cargo:rustc-cfg=has_corpus");
    }
}
