"""An agent on LangGraph, which first thinks and then moves."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph


async def planner(turn):
    model = turn.model
    llm = ChatOpenAI(model=model.name, base_url=model.base_url, api_key=model.api_key)

    def think(state):
        plan = llm.invoke([*state["messages"], ("user", "Plan your next step in one sentence.")])
        return {"messages": [plan, ("user", f"Now call one tool. {turn.view}")]}

    def move(state):
        return {"messages": [llm.bind_tools(turn.functions).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_sequence([think, move]).add_edge(START, "think")
    said = (await graph.compile().ainvoke({"messages": turn.messages}))["messages"][-1]
    for call in said.tool_calls:
        return turn.action(call["name"], call["args"])
    return None
