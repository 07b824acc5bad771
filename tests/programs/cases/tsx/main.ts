enum Factor {
  First = 6,
  Second = 7,
}

const product: number = Factor.First * Factor.Second;
console.log(String(product));
