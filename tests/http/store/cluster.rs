//! Several servers on one PostgreSQL and bucket. `.ci/services` starts those, and sets the variables.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::harness::{STACKS, Store, eventually};

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn servers_that_start_together_share_everything() {
    let store = Store::shared();
    let [one, two, _] = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| store.serve(&[]))).map(|start| start.join().unwrap())
    });
    let mut events = two.subscribe("basic");
    let id = one.upload("", STACKS);
    assert_eq!(events.next().unwrap().2["id"], id);
    assert_eq!((two.get(&format!("profiles/{id}/top")).status, store.count("chunks")), (200, 0));
    let code = two.link(&id, "names=1");
    assert_eq!(one.get(&format!("/s/{code}")).status, 200);
    two.delete(&format!("links/{code}"));
    assert_eq!(one.get(&format!("/s/{code}")).status, 410);
    one.delete(&format!("profiles/{id}"));
    assert_eq!(two.get(&format!("profiles/{id}/top")).status, 404);
}

/// Passes connections on to a service, unless it is cut: then it holds `None`.
struct Line(Arc<Mutex<Option<Vec<TcpStream>>>>);

impl Line {
    /// Also gives `url` with the line's address in it.
    fn to(url: &str) -> (Self, String) {
        let service = url
            .parse::<ureq::http::Uri>()
            .map(|uri| format!("{}:{}", uri.host().unwrap(), uri.port().unwrap()))
            .unwrap();
        let (listener, sockets) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
        let line = (Self(sockets.clone()), url.replace(&service, &listener.local_addr().unwrap().to_string()));
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(open) = &mut *sockets.lock().unwrap() else { continue };
                let far = TcpStream::connect(&service).unwrap();
                for [mut from, mut to] in
                    [[&near, &far], [&far, &near]].map(|pair| pair.map(|socket| socket.try_clone().unwrap()))
                {
                    std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(near);
            }
        });
        line
    }

    fn set(&self, is_up: bool) {
        let old = std::mem::replace(&mut *self.0.lock().unwrap(), is_up.then(Vec::new));
        old.into_iter().flatten().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn an_outage_gives_503_until_it_ends() {
    let mut store = Store::shared();
    let ((database, url), (bucket, endpoint)) =
        (Line::to(&store.url), Line::to(&std::env::var("AWS_ENDPOINT").unwrap()));
    store.variables.extend([("EMBERVIEW_DATABASE", url), ("AWS_ENDPOINT", endpoint)]);
    let server = store.serve(&[]);
    let original = format!("profiles/{}/original", server.upload("", STACKS));
    for line in [database, bucket] {
        line.set(false);
        server.get(&original).is_refusal(503, "unavailable", "try again");
        server.send("POST", "profiles", STACKS).is_refusal(503, "unavailable", "try again");
        assert_eq!(server.get("/healthz").status, 200);
        line.set(true);
        eventually(|| server.get(&original).text() == STACKS);
    }
    assert_eq!(server.names("").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_transfer_keeps_ids_links_and_tokens() {
    let (old, new) = (Store::sqlite(), Store::shared());
    let server = old.serve(&[]);
    let id = server.upload("name=moved&tag=a=b", STACKS);
    let (code, token) = (server.link(&id, "names=1"), old.run(&["token", "create", "team"]));
    let transfer = || {
        new.command(&["transfer", "--data", old.directory.path().to_str().unwrap()]).output().unwrap().status.success()
    };
    assert!(!transfer(), "the old server is still running");
    drop(server);
    assert_eq!([transfer(), transfer()], [true, false]);
    let server = new.serve(&[]);
    assert_eq!(server.bearing(&code).get(&format!("profiles/{id}/top")).json()["total"], 30);
    assert_eq!(server.bearing(&token).get(&format!("profiles/{id}/original")).text(), STACKS);
    server.bearing(&token).upload("name=later&tag=a=b", STACKS);
    assert_eq!(server.bearing(&token).names("tag=a=b"), ["later", "moved"]);
}

/// Stands in for an S3 server that has no bulk deletion, and that leaves its first request unanswered.
/// Gives its address, and the method of each request so far.
fn plain_bucket() -> (String, Arc<Mutex<Vec<String>>>) {
    use std::io::{BufRead, BufReader, Write};
    let (listener, methods) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let bucket = (format!("http://{}", listener.local_addr().unwrap()), methods.clone());
    std::thread::spawn(move || {
        let mut unanswered = None;
        for mut socket in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let method = head[0].split(' ').next().unwrap().to_owned();
            let status = if method == "POST" { "501 Not Implemented" } else { "200 OK" };
            methods.lock().unwrap().push(method);
            match unanswered {
                None => unanswered = Some(socket),
                Some(_) => {
                    write!(socket, "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                        .unwrap()
                }
            }
        }
    });
    bucket
}

#[test]
#[ignore = "needs a build with S3, and waits for a request to time out"]
fn a_bucket_needs_no_bulk_deletion_and_a_request_that_times_out_is_sent_again() {
    let (mut store, (endpoint, methods)) = (Store::sqlite(), plain_bucket());
    store.variables.extend([("EMBERVIEW_BLOBS", "s3://profiles".into()), ("AWS_ENDPOINT", endpoint)]);
    store.serve(&[]);
    assert_eq!(*methods.lock().unwrap(), ["PUT", "PUT", "DELETE"]);
}
