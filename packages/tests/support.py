"""An agent on LangGraph, which knows nothing of the harness."""

from pathlib import Path

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(model="small")


async def think(state: MessagesState) -> MessagesState:
    instructions = SystemMessage(Path("prompt.txt").read_text())
    return {"messages": [await model.ainvoke([instructions, *state["messages"]])]}


graph = StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()


async def answer(question: str) -> str:
    state = await graph.ainvoke({"messages": [HumanMessage(question)]})
    return str(state["messages"][-1].text)
