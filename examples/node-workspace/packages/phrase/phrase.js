export const phrase = (greeting, name) => `${greeting}, ${name}!`;
