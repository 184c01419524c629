(async () => {
  for (let left = Number(process.argv[2]); left > 0; left -= 1000) {
    process.stdout.write("compiled another module\n".repeat(Math.min(left, 1000)));
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  console.log("the last line");
})();
