setTimeout(() => {}, 5000);
