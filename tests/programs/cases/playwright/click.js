// Usage: node click.js BROWSER
// Clicks a button on a page that is served on loopback, and takes a screenshot.
const { once } = require("node:events");
const http = require("node:http");
const { chromium } = require("playwright-core");

const PAGE = `<!DOCTYPE html><button onclick="this.textContent = 'clicked'">waiting</button>`;

async function main() {
  const server = http.createServer((_, response) => response.end(PAGE));
  await once(server.listen(0, "127.0.0.1"), "listening");

  // Chromium's own sandbox needs namespaces, which a confined command cannot make.
  const browser = await chromium.launch({
    executablePath: process.argv[2],
    args: ["--no-sandbox", "--disable-gpu"],
  });
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}`);
  await page.click("button");
  console.log(await page.textContent("button"));
  const screenshot = await page.screenshot();
  console.log(screenshot.toString("latin1", 1, 4));

  await browser.close();
  server.close();
}

main();
