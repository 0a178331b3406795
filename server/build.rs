fn main() {
    // These are embedded by macros, which cannot tell cargo about a new file.
    for folder in ["migrations", "static", "fixtures/examples"] {
        println!("cargo:rerun-if-changed={folder}");
    }
}
