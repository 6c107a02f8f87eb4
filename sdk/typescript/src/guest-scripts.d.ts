// The build turns each script in ../guest into a module that gives its text.
declare module "*.cjs.js" {
  const text: string;
  export default text;
}
