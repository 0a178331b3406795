use crate::harness::{STACKS, Server, Store, eventually, project};

#[test]
fn a_server_without_tokens_keeps_to_this_computer_and_its_own_site() {
    let refused = Store::new().command(&["serve", "--listen", "0.0.0.0:0"]).output().unwrap();
    assert!(refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains("--no-auth"));
    let server = Server::start(&["--public-url", "https://profiles.example/tools"]);
    server.with("host", "other.example").get("profiles").is_refusal(403, "unknown_host", "--public-url");
    server.with("sec-fetch-site", "cross-site").send("POST", "profiles", STACKS).is_refusal(403, "cross_site", "");
    server.with("origin", "http://other.example").send("POST", "profiles", STACKS).is_refusal(403, "cross_site", "");
    let url = server.with("host", "profiles.example").send("POST", "/tools/api/v1/profiles", STACKS).string("url");
    assert!(url.starts_with("https://profiles.example/tools/p/"));
    assert!(["/", "/tools", "/tools/"].iter().all(|path| server.get(path).text().contains("href=\"/tools/static/")));
}

/// The API's routes come from its own description, and the pages' from the router's source.
#[test]
fn every_route_is_closed_unless_it_is_marked_open() {
    let server = Server::start(&[]);
    let description = server.get("openapi.json").json();
    let source = std::fs::read_to_string(project("server/web/router.rs")).unwrap();
    let pages = source.split(".route(").skip(1).map(|call| call.split('"').nth(1).unwrap());
    let routes: Vec<&str> = description["paths"].as_object().unwrap().keys().map(String::as_str).chain(pages).collect();
    server.store.run(&["token", "create", "team"]);
    let is_open = |route: &&str| {
        ["GET", "POST", "PUT", "PATCH", "DELETE"].iter().any(|method| {
            let reply = server.send(method, &route.replace(['{', '}', '*'], ""), "");
            reply.status != 401
                && !reply.headers.get("location").is_some_and(|to| to.to_str().unwrap().starts_with("/signin?next="))
        })
    };
    assert!(routes.len() > 30);
    assert_eq!(
        routes.into_iter().filter(is_open).collect::<Vec<_>>(),
        [
            "/api/v1/links/{code}",
            "/healthz",
            "/s/{code}",
            "/s/{code}/graph.svg",
            "/s/{code}/embed",
            "/signin",
            "/signout",
            "/static/{version}/{*path}"
        ]
    );
}

#[test]
fn tokens_do_what_their_scope_allows_until_they_end() {
    let server = Server::start(&[]);
    let tokens =
        ["full", "read", "upload"].map(|scope| server.store.run(&["token", "create", scope, "--scope", scope]));
    let statuses = |token: &String| {
        let client = server.bearing(token);
        [client.get("profiles").status, client.send("POST", "profiles", STACKS).status, client.delete("profiles/none")]
    };
    assert_eq!(tokens.each_ref().map(statuses), [[200, 201, 404], [200, 403, 403], [403, 201, 403]]);
    let mut events = server.bearing(&tokens[1]).subscribe("basic");
    let brief = server.store.run(&["token", "create", "brief", "--expires", "1s"]);
    eventually(|| statuses(&brief) == [401; 3]);
    ["full", "read", "upload", "brief"].iter().for_each(|name| drop(server.store.run(&["token", "revoke", name])));
    assert_eq!(tokens.each_ref().map(statuses), [[401; 3]; 3]);
    // The stream has ended, so it misses this upload.
    let later = server.store.run(&["token", "create", "later"]);
    server.bearing(&later).upload("name=unseen", STACKS);
    assert!(events.all(|(_, _, profile)| profile["name"] != "unseen"));
    server.store.run(&["token", "revoke", "later"]);
    assert_eq!((server.get("profiles").status, server.store.run(&["token", "list"])), (401, String::new()));
}

#[test]
fn secrets_are_neither_stored_nor_logged() {
    let server = Store::sqlite().serve(&[]);
    let token = server.store.run(&["token", "create", "team"]);
    let code = server.bearing(&token).link(&server.bearing(&token).upload("", STACKS), "");
    assert_eq!(server.get(&format!("/s/{code}")).status, 200);
    let files =
        std::fs::read_dir(server.store.directory.path()).unwrap().flat_map(|file| std::fs::read(file.unwrap().path()));
    assert!(!files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(&token)));
    assert!(server.log().contains("GET /s/") && !server.log().contains(&token) && !server.log().contains(&code));
}

#[test]
fn signing_in_sets_a_safe_cookie_and_stays_on_this_site() {
    let server = Server::start(&["--public-url", "https://profiles.example"]);
    let token = server.store.run(&["token", "create", "team"]);
    assert_eq!(server.send("POST", "/signin", "token=wrong").status, 401);
    let reply = server.send("POST", "/signin", format!("token={token}&next=//other.example"));
    let cookie = reply.headers["set-cookie"].to_str().unwrap();
    assert!(
        ["HttpOnly", "SameSite=Lax", "Secure"].iter().all(|flag| cookie.contains(flag))
            && reply.headers["location"] == "/"
    );
    assert_eq!(server.with("cookie", cookie.split(';').next().unwrap()).get("/").status, 200);
}

#[test]
fn a_links_code_reads_its_views_and_nothing_else() {
    let server = Server::start(&[]);
    let [id, base, other] = ["", "", ""].map(|query| server.upload(query, STACKS));
    let code = server.link(&id, &format!("base={base}"));
    server.store.run(&["token", "create", "team"]);
    let reader = server.bearing(&code);
    for path in [
        format!("profiles/{id}/flamegraph?base={base}"),
        format!("profiles/{base}/top"),
        format!("profiles/{id}/presets"),
        "presets".into(),
        format!("/s/{code}/graph.svg"),
    ] {
        assert_eq!(reader.get(&path).status, 200, "{path}");
    }
    for path in [
        format!("{id}/original"),
        format!("{id}/links"),
        format!("{id}?detail=verbose"),
        format!("{other}/top"),
        format!("{id}/top?base={other}"),
        other.clone(),
    ] {
        assert_eq!(reader.get(&format!("profiles/{path}")).status, 403, "{path}");
    }
    assert_eq!(
        [
            reader.get("profiles").status,
            reader.delete(&format!("profiles/{id}")),
            reader.delete(&format!("links/{code}"))
        ],
        [403; 3]
    );
    assert!(server.get(&format!("/s/{code}?base={other}")).text().contains("comparison is left out"));
}

#[test]
fn a_user_header_counts_only_from_a_trusted_proxy() {
    for (proxy, status) in [("127.0.0.0/8", 200), ("10.0.0.0/8", 401)] {
        let server = Server::start(&["--user-header", "x-user", "--trusted-proxy", proxy]);
        assert_eq!(
            [server.get("profiles").status, server.with("x-user", "someone").get("profiles").status],
            [401, status]
        );
    }
}

#[test]
fn a_links_reader_gets_only_the_team_presets_that_the_link_uses() {
    let server = Server::start(&[]);
    for key in ["used", "unshared", "deleted"] {
        server.send("PUT", &format!("presets/{key}"), r#"{"filters": ["frame:name:equal:main"]}"#);
    }
    server.delete("presets/deleted");
    let id = server.upload("preset=unshared", STACKS);
    let code = server.link(&id, "preset=used");
    server.store.run(&["token", "create", "team"]);
    let reader = server.bearing(&code);
    for path in [
        "presets".into(),
        format!("profiles/{id}/presets"),
        format!("profiles/{id}/top?preset=none"),
        format!("/s/{code}"),
    ] {
        let text = reader.get(&path).text();
        assert!(text.contains("used@1") && text.contains("hide_libc") && !text.contains("unshared"), "{path}");
    }
    assert!(!reader.get(&format!("profiles/{id}")).text().contains("unshared"));
    for key in ["unshared", "unshared@1", "deleted@1"] {
        reader.get(&format!("profiles/{id}/top?preset={key}")).is_refusal(400, "unknown_preset", key);
        assert_eq!(server.get(&format!("/s/{code}/graph.svg?preset={key}")).status, 400);
    }
    assert_eq!([reader.folded(&id, "preset=used@1"), reader.folded(&id, "preset=used")], ["main 30\n"; 2]);
}

#[test]
fn an_upload_token_learns_nothing_of_other_profiles_or_presets() {
    let server = Server::start(&[]);
    let other = server.upload("", crate::harness::fixture("synthetic/nsys-summary.csv"));
    server.send("PUT", "presets/unshared", r#"{"filters": ["frame:name:equal:main"]}"#);
    let uploader = server.bearing(&server.store.run(&["token", "create", "ci", "--scope", "upload"]));
    for query in [format!("base={other}"), "base=none".into(), "preset=unshared".into()] {
        let reply = uploader.send("POST", &format!("profiles?{query}"), STACKS);
        assert!(reply.string("url").ends_with(&query) && !reply.text().contains("gpu_time"));
    }
    let refusal = uploader.send("POST", "profiles?preset=none", STACKS);
    assert!(refusal.status == 400 && !refusal.text().contains("unshared"));
}
