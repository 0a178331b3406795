// A link gives what the dialog says, and Back shows nothing that has been taken away.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CLIPBOARD, clipboard, press, shareLink, start } from "./harness.js";

test("opening Share changes nothing, and each act on a link is its own", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;work 30");
  const links = async () => (await server.api("GET", `profiles/${id}/links`)).links;
  const page = await server.open(`/p/${id}?invert=true`, CLIPBOARD);
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  await press(page, "s");
  assert.match(await page.innerText("#share-dialog"), /no tokens, so whoever can open the link can do everything/);
  assert.deepEqual([await links(), await clipboard(page)], [[], "mine"]);

  await page.dblclick("#create-link");
  await page.locator("#links li", { hasText: /this view.*inverted/s }).waitFor();
  const [made, ...others] = await links();
  assert.deepEqual([await clipboard(page), made.expires_at ?? null, others], [made.url, null, []]);

  await page.selectOption("#links select", "3600");
  await page.getByText("The expiry is changed.").waitFor();
  const [changed] = await links();
  assert.ok(changed.url === made.url && Math.abs(Date.parse(changed.expires_at) - Date.now() - 3_600_000) < 60_000);
  assert.equal((await fetch(made.url)).status, 200);

  await press(page, "Escape", "i");
  const second = await shareLink(page);
  await press(page, "s");
  await page.locator("#links li", { hasText: "inverted" }).getByRole("button", { name: "Revoke" }).click();
  await page.getByText("The link is revoked.").waitFor();
  assert.deepEqual([(await fetch(made.url)).status, (await fetch(second)).status], [410, 200]);
});

test("Back does not show a profile after its deletion or its link's revocation", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;work 30");
  const { code } = await server.api("POST", "links", { profile: id });
  for (const [address, removed] of [
    [`/s/${code}`, `links/${code}`],
    [`/p/${id}`, `profiles/${id}`],
  ]) {
    const [left, stayed] = [await server.open(address), await server.open(address)];
    await left.goto(`${server.url}/api`);
    await press(stayed, "i");
    await server.api("DELETE", removed);
    for (const page of [left, stayed]) {
      await page.goBack();
      await page.getByText(/been (revoked|deleted)/).waitFor();
      await page.locator("#app").waitFor({ state: "detached" });
    }
  }
});

test("Back does not show a profile after signing out", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;work 30");
  const token = server.run("token", "create", "team");
  const page = await server.open(`/p/${id}`);
  await page.fill("[name=token]", token);
  await page.keyboard.press("Enter");
  await page.click("a.brand[aria-label='All profiles']");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL(/signin/);
  await page.goBack();
  await page.goBack();
  await page.locator("[name=token]").waitFor();
  assert.equal(await page.locator("#app, #list").count(), 0);
});
